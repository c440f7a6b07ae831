/* Where and how spans are sent: --otlp, and OpenTelemetry's variables in the environment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct text_pairs {
	VEC(struct text_pair {
		char *key;
		char *value;
	}) list;
};

struct otlp_settings {
	char *url; /* NULL if none are sent */
	struct text_pairs headers, resource;
	const char *service, *certificate, *client_certificate, *client_key; /* or NULL */
	uint64_t timeout_ns;
	bool compresses, exports_requests;
};

/* `settings` starts zeroed. `endpoint` is that of --otlp, or NULL. */
int otlp_settings_read(struct otlp_settings *settings, const char *endpoint);
void otlp_settings_deinit(struct otlp_settings *settings);
