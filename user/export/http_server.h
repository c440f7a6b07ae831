/* Serves a watch's metrics and pages, on a thread of its own. */
#pragma once

#include <stdio.h>

#include "base/cleanup.h"

#define METRICS_PATH "/metrics"

struct http_options {
	const char *address; /* [HOST]:PORT, with loopback for no host */
	const char *token;   /* that all but the metrics need; or NULL, for loopback only */
	/* Writes the body. -ENOENT is for a path that it does not know. */
	int (*serve)(void *context, const char *path, FILE *out);
	void *context;
};

struct http_server;

int http_server_create(const struct http_options *options, struct http_server **server);
void http_server_destroy(struct http_server *server);
DEFINE_CLEANUP(http_server)
/* As "http://127.0.0.1:9464", with the port that it got. */
const char *http_server_url(const struct http_server *server);
