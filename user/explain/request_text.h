/* Turns received bytes into one line that says which request they are, with no secrets in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "request.h"

#define REQUEST_TEXT_SIZE 1200
#define HIDDEN "[hidden]"

/* Empty unless the bytes are text, or the start of a message of a known protocol. */
void request_text(const struct received_data *data, char text[REQUEST_TEXT_SIZE]);
/* Makes one line of it, and cuts it after the first word that announces a credential. */
void request_text_clean(const char *raw, char *out, size_t size);
#define TRACE_PARENT_SIZE 56
/* The value of a traceparent header, or of such a comment in SQL. */
bool find_trace_parent(const char *bytes, size_t size, char out[TRACE_PARENT_SIZE]);
/* "127.0.0.1:80" or "process 12"; empty if there is none. */
void peer_text(const struct peer *peer, char *out, size_t size);
