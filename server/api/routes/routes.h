/* Every route of the API, the metrics and the web page. */
#pragma once

struct api_route;

/* For api_options. */
extern const struct api_route *const all_routes[];
