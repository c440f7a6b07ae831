/* A small, whole trace of one incident, cut from what a watch has just seen. */
#pragma once

#include "session/recording.h"

/* `target` is the name of what the incident's worst occurrence belongs to. */
int excerpt_write(struct recording *recording, const struct incident *incident, const char *target,
		  FILE *out);
