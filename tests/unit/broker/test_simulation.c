/* Plays the simulation in sim.h. */
#include "tests/unit/broker/sim.h"
#include "tests/unit/support/seeds.h"

static void play(uint64_t seed, const char *directory, bool is_traced) {
    world_begin(seed, directory, is_traced);
    operations_play();
}

int main(int count, char **arguments) {
    (void)count;
    return seeds_play(play, arguments[0]);
}
