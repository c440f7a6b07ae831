#pragma once

#include "record/recording.h"

/* Makes a finished recording's trace account for itself: its notes and its summary. */
int notes_add(const struct recording *recording);
