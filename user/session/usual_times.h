/* Says how long each incident's work takes when it is not slow. */
#pragma once

#include "session/recording.h"

int usual_times_add(const struct recording *recording, struct incidents *incidents);
