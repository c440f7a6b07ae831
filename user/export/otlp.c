#include "export/otlp.h"

#include <curl/curl.h>
#include <string.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/rate_limit.h"
#include "base/task.h"
#include "base/version.h"
#include "otlp.pb-c.h"

#define MAX_WAITING 1024
#define MAX_IN_BATCH 128
#define BATCH_DELAY SECOND
#define SPAN_PERIOD SECOND
#define SPAN_BURST 200
#define FIRST_BACKOFF SECOND
#define LONGEST_BACKOFF (30 * SECOND)
#define GIVE_UP_AFTER (300 * SECOND)
#define TIME_TO_FINISH (2 * SECOND)

struct otlp_exporter {
	const struct otlp_settings *settings;
	struct queue spans;
	struct rate_limit rate;
	struct task sender;
	_Atomic uint64_t sent, dropped, finish_by;
	/* The sender's. */
	CURL *curl;
	struct curl_slist *headers;
	uint8_t answer[4096];
	size_t answer_size;
	bool is_failing;
};

struct batch_of_spans {
	char *bytes;
	size_t size, count;
};

static size_t keep_answer(char *bytes, size_t one, size_t size, void *context)
{
	struct otlp_exporter *exporter = context;
	size_t kept = MIN(one * size, sizeof(exporter->answer) - exporter->answer_size);

	memcpy(exporter->answer + exporter->answer_size, bytes, kept);
	exporter->answer_size += kept;
	return size;
}

static int is_out_of_time(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)a, (void)b, (void)c, (void)d;
	return clock_now() > ((struct otlp_exporter *)context)->finish_by;
}

static int add_header(struct otlp_exporter *exporter, const char *name, const char *value)
{
	char *line;

	if (asprintf(&line, "%s: %s", name, value) < 0)
		return fail_memory();

	struct curl_slist *longer = curl_slist_append(exporter->headers, line);

	free(line);
	exporter->headers = longer ?: exporter->headers;
	return longer ? 0 : fail_memory();
}

static int set_up_curl(struct otlp_exporter *exporter)
{
	const struct otlp_settings *settings = exporter->settings;
	CURL *curl = exporter->curl = curl_easy_init();

	if (!curl)
		return fail_memory();
	TRY(add_header(exporter, "Content-Type", "application/x-protobuf"));
	if (settings->compresses)
		TRY(add_header(exporter, "Content-Encoding", "gzip"));
	vec_for_each(header, &settings->headers.list)
		TRY(add_header(exporter, header->key, header->value));
	curl_easy_setopt(curl, CURLOPT_URL, settings->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exporter->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracer/" TRACER_VERSION);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(settings->timeout_ns / MILLISECOND));
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exporter);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_out_of_time);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exporter);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->client_certificate);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->client_key);
	if (settings->certificate)
		curl_easy_setopt(curl, CURLOPT_CAINFO, settings->certificate);
	return 0;
}

/* Returns false if the exporter was stopped first. */
static bool pause_for(const struct otlp_exporter *exporter, uint64_t ns)
{
	struct pollfd stop = { .fd = exporter->sender.stop_fd, .events = POLLIN };

	return clock_poll_until(&stop, 1, clock_now() + ns) <= 0;
}

static int compress_batch(struct batch_of_spans *batch)
{
	z_stream stream = { .next_in = (Bytef *)batch->bytes, .avail_in = (uInt)batch->size };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return fail_memory();
	stream.avail_out = (uInt)deflateBound(&stream, batch->size);

	char *packed = malloc(stream.avail_out);

	stream.next_out = (Bytef *)packed;

	int outcome = deflate(&stream, Z_FINISH);

	deflateEnd(&stream);
	free(batch->bytes);
	batch->bytes = packed;
	batch->size = stream.total_out;
	return outcome == Z_STREAM_END ? 0 : fail_memory();
}

static int gather(struct otlp_exporter *exporter, struct packed_span *span,
		  struct batch_of_spans *batch)
{
	FILE *out = open_memstream(&batch->bytes, &batch->size);

	do {
		if (out)
			fwrite(span->bytes, 1, span->size, out);
		free(span);
	} while (++batch->count < MAX_IN_BATCH && (span = queue_pop(&exporter->spans)));
	if (!out || fclose(out) != 0)
		return fail_memory();
	return exporter->settings->compresses ? compress_batch(batch) : 0;
}

/* Returns how many spans the peer took. -EAGAIN is for what the protocol says to try again. */
static int post(struct otlp_exporter *exporter, const struct batch_of_spans *batch)
{
	long status = 0;

	exporter->answer_size = 0;
	curl_easy_setopt(exporter->curl, CURLOPT_POSTFIELDS, batch->bytes);
	curl_easy_setopt(exporter->curl, CURLOPT_POSTFIELDSIZE, (long)batch->size);

	CURLcode outcome = curl_easy_perform(exporter->curl);

	if (outcome != CURLE_OK)
		return fail(EAGAIN, "%s", curl_easy_strerror(outcome));
	curl_easy_getinfo(exporter->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status / 100 != 2)
		return fail(status == 429 || (status >= 502 && status <= 504) ? EAGAIN : EPROTO,
			    "it answered with status %ld", status);

	Otlp__Response *answer =
		otlp__response__unpack(NULL, exporter->answer_size, exporter->answer);
	uint64_t rejected = answer && answer->partial_success
				    ? (uint64_t)answer->partial_success->rejected_spans
				    : 0;

	if (answer)
		otlp__response__free_unpacked(answer, NULL);
	return (int)(batch->count - MIN(batch->count, rejected));
}

static void note_outcome(struct otlp_exporter *exporter, int result)
{
	if (result < 0 && !exporter->is_failing)
		log_info("warning: cannot send spans to the OTLP endpoint: %s", error_message());
	if (result >= 0 && exporter->is_failing)
		log_info("the OTLP endpoint takes spans again");
	exporter->is_failing = result < 0;
}

/* The jitter keeps a fleet from coming back all at once. */
static uint64_t delay_before_retry(const struct otlp_exporter *exporter, uint64_t backoff)
{
	curl_off_t seconds = 0;

	curl_easy_getinfo(exporter->curl, CURLINFO_RETRY_AFTER, &seconds);
	return MAX(MIN((uint64_t)seconds, GIVE_UP_AFTER / SECOND) * SECOND,
		   backoff / 2 +
			   arc4random_uniform((uint32_t)(backoff / MILLISECOND)) * MILLISECOND);
}

static int post_with_retries(struct otlp_exporter *exporter, const struct batch_of_spans *batch)
{
	uint64_t deadline = clock_now() + GIVE_UP_AFTER;

	for (uint64_t backoff = FIRST_BACKOFF;; backoff = MIN(2 * backoff, LONGEST_BACKOFF)) {
		int result = post(exporter, batch);

		note_outcome(exporter, result);
		if (result != -EAGAIN || clock_now() > deadline ||
		    !pause_for(exporter, delay_before_retry(exporter, backoff)))
			return result;
	}
}

static int send_spans(void *context)
{
	struct otlp_exporter *exporter = context;

	for (struct packed_span *first;
	     (first = queue_await(&exporter->spans, exporter->sender.stop_fd));) {
		struct batch_of_spans batch = { 0 };

		pause_for(exporter, BATCH_DELAY);

		int taken = gather(exporter, first, &batch) ?: post_with_retries(exporter, &batch);

		exporter->sent += (uint64_t)MAX(taken, 0);
		exporter->dropped += batch.count - (uint64_t)MAX(taken, 0);
		free(batch.bytes);
	}
	return 0;
}

int otlp_exporter_create(const struct otlp_settings *settings, struct otlp_exporter **out)
{
	struct otlp_exporter *exporter = *out = calloc(1, sizeof(*exporter));

	if (!exporter)
		return fail_memory();
	exporter->settings = settings;
	exporter->finish_by = FOREVER;
	TRY(set_up_curl(exporter));
	TRY(queue_init(&exporter->spans, MAX_WAITING));
	return task_start(&exporter->sender, send_spans, exporter);
}

void otlp_exporter_stop(struct otlp_exporter *exporter)
{
	exporter->finish_by = clock_now() + TIME_TO_FINISH;
	task_stop(&exporter->sender);
}

void otlp_exporter_destroy(struct otlp_exporter *exporter)
{
	if (!exporter)
		return;
	otlp_exporter_stop(exporter);
	queue_deinit(&exporter->spans, free);
	curl_easy_cleanup(exporter->curl);
	curl_slist_free_all(exporter->headers);
	free(exporter);
}

int otlp_export(struct otlp_exporter *exporter, const struct notice *notice)
{
	struct packed_span *span = NULL;

	if (rate_limit_take(&exporter->rate, clock_now(), SPAN_PERIOD, SPAN_BURST))
		TRY(otlp_span_pack(exporter->settings, notice, &span));
	if (!span || !queue_push(&exporter->spans, span)) {
		exporter->dropped++;
		free(span);
	}
	return 0;
}

struct otlp_totals otlp_totals(const struct otlp_exporter *exporter)
{
	return (struct otlp_totals){ exporter->sent, exporter->dropped };
}
