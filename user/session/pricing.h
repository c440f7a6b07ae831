/* Sizes up an attach from what processes map, so that one which costs too much is never begun. */
#pragma once

#include "govern/price.h"
#include "plan/plan.h"
#include "session/options.h"

/* For the target and all its descendants that run the same program. Nothing is planned yet. */
int pricing_size_up_start(const struct recording_options *options, const struct image *image,
			  struct attach_size *size);
/* A guess from /proc alone, which only decides what is got ready first. */
bool pricing_seems_too_high(const struct recording_options *options, pid_t target);
/* Whether attaches are priced in this recording at all. */
bool pricing_applies(const struct recording_options *options);
/* The interpreter that the image runs, unless the user has named something to probe; or NULL. */
const struct module *pricing_find_interpreter(const struct recording_options *options,
					      const struct image *image);
