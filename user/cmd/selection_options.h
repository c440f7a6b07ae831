/* The values of --trigger and --span. */
#pragma once

#include "plan/selection.h"

int selection_add_trigger(struct selection *selection, const char *value);
int selection_add_span(struct selection *selection, const char *value);
