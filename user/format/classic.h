/* Dalvik's and ART's classic format, plain and streaming. */
#pragma once

#define CLASSIC_MAGIC "*version\n"
#define CLASSIC_HEADER_SIZE 32
#define CLASSIC_STREAMING 0xf0 /* in the version */
#define CLASSIC_ONE_CLOCK_RECORD 10
#define CLASSIC_TWO_CLOCK_RECORD 14

/* In a streaming file, these follow a thread id of 0. */
enum classic_operation {
	CLASSIC_METHOD = 1,
	CLASSIC_THREAD,
	CLASSIC_SUMMARY,
};
