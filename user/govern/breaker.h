/* Decides when muting has failed to protect the target, so that all probes must go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct breaker_config {
	double budget;
	bool is_launched;      /* a program that is starting reaches new hot code all the time */
	bool changes_are_slow; /* so one mute alone can take a second */
};

struct breaker {
	double tolerated; /* share of a busy thread's time */
	double limit_ns;  /* of the excess */
	/* Since the loss was last within what is tolerated. */
	double lost_ns, elapsed_ns;
};

void breaker_init(struct breaker *breaker, struct breaker_config config);
/* Notes that a busy thread lost `lost_ns` of `elapsed_ns` to probes. Returns whether that trips it.
 */
bool breaker_add(struct breaker *breaker, double lost_ns, double elapsed_ns);
