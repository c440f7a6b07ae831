/* Reads a watch's directory as one trace: the summary's incidents, and the kept traces' events. */
#pragma once

#include <stdio.h>

/* `*merged` is a file in memory, at its start. */
int merge_directory(const char *path, FILE **merged);
