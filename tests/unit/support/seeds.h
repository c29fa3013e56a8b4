/* Plays a simulation with many seeds. WQD_SEEDS=1-10000 picks them, and WQD_SEEDS=17 replays one
 * and prints its every step. Without it, some fixed seeds are played and some new ones. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Runs in a process of its own, with an empty directory. It fails by not returning. */
typedef void seed_player(uint64_t seed, const char *directory, bool is_traced);

/* Returns the status for main to return. */
int seeds_play(seed_player *player, const char *program);
