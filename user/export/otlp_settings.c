#include "export/otlp_settings.h"

#include <curl/curl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#define PREFIX "OTEL_EXPORTER_OTLP_"
#define TRACES_PATH "/v1/traces"
#define DEFAULT_TIMEOUT (10 * SECOND)
#define BLANKS " \t\r\n"

/* An empty one counts as unset. */
static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

#define setting(name) (variable(PREFIX "TRACES_" name) ?: variable(PREFIX name))

static void free_pairs(struct text_pairs *pairs)
{
	vec_for_each(pair, &pairs->list) {
		curl_free(pair->key);
		curl_free(pair->value);
	}
	vec_free(&pairs->list);
}

void otlp_settings_deinit(struct otlp_settings *settings)
{
	free(settings->url);
	free_pairs(&settings->headers);
	free_pairs(&settings->resource);
}

static char *decode(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
		text[--length] = '\0';
	return curl_easy_unescape(NULL, text, 0, NULL);
}

/* "a=1,b=x%20y". The text may hold a secret, so no message repeats it. */
static int read_pairs(const char *name, const char *text, struct text_pairs *pairs)
{
	AUTO_FREE char *copy = strdup(text ?: "");

	if (!copy)
		return fail_memory();
	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		if (!value[strspn(value, BLANKS)])
			continue;

		char *key = strsep(&value, "=");

		if (!value)
			return fail(EINVAL, "an entry of %s has no '='; write KEY=VALUE,KEY=VALUE",
				    name);
		TRY(vec_push(&pairs->list, (struct text_pair){ decode(key), decode(value) }));

		const struct text_pair *pair = vec_last(&pairs->list);

		if (!pair->key || !pair->value)
			return fail_memory();
		if (strpbrk(pair->key, "\r\n") || strpbrk(pair->value, "\r\n"))
			return fail(EINVAL, "an entry of %s has a line break; remove that", name);
	}
	return 0;
}

static int set_url(struct otlp_settings *settings, const char *url, bool is_whole)
{
	int length = (int)strlen(url);

	if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
	    strncasecmp(url, "https://", strlen("https://")) != 0)
		return fail(EINVAL, "the OTLP endpoint is no HTTP URL; write one such as "
				    "http://localhost:4318");
	while (!is_whole && url[length - 1] == '/')
		length--;
	if (asprintf(&settings->url, "%.*s%s", length, url, is_whole ? "" : TRACES_PATH) >= 0)
		return 0;
	settings->url = NULL;
	return fail_memory();
}

static int read_transport(struct otlp_settings *settings)
{
	const char *protocol = setting("PROTOCOL") ?: "http/protobuf",
		   *compression = setting("COMPRESSION") ?: "none", *timeout = setting("TIMEOUT");

	if (strcasecmp(protocol, "http/protobuf") != 0)
		return fail(EINVAL,
			    PREFIX "PROTOCOL is '%s', and tracer speaks only http/protobuf; set "
				   "that, with the collector's HTTP port",
			    protocol);
	settings->compresses = strcasecmp(compression, "gzip") == 0;
	if (!settings->compresses && strcasecmp(compression, "none") != 0)
		return fail(EINVAL, PREFIX "COMPRESSION is '%s'; write gzip or none", compression);
	if (timeout && (timeout[strspn(timeout, "0123456789")] || strlen(timeout) > 9))
		return fail(EINVAL, PREFIX "TIMEOUT is '%s'; write a number of milliseconds",
			    timeout);
	settings->timeout_ns =
		timeout ? strtoull(timeout, NULL, 10) * MILLISECOND : DEFAULT_TIMEOUT;
	settings->certificate = setting("CERTIFICATE");
	settings->client_certificate = setting("CLIENT_CERTIFICATE");
	settings->client_key = setting("CLIENT_KEY");
	return read_pairs(PREFIX "HEADERS", setting("HEADERS"), &settings->headers);
}

int otlp_settings_read(struct otlp_settings *settings, const char *endpoint)
{
	const char *whole = variable(PREFIX "TRACES_ENDPOINT"), *url = endpoint ?: whole ?: variable(PREFIX "ENDPOINT");

	if (!url)
		return 0;
	TRY(set_url(settings, url, url == whole || (endpoint && text_ends_with(url, TRACES_PATH))));
	TRY(read_transport(settings));
	settings->service = variable("OTEL_SERVICE_NAME");
	return read_pairs("OTEL_RESOURCE_ATTRIBUTES", variable("OTEL_RESOURCE_ATTRIBUTES"),
			  &settings->resource);
}
