#include "explain/request_text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/vec.h"

#define CUT "..."
#define LONGEST_WORD 64
#define POSTGRESQL_HEADER 5
#define MYSQL_HEADER 5
#define MYSQL_QUERY 3

/* The bytes that were kept, with a zero after them. */
struct window {
	char bytes[REQUEST_BYTES + 1];
	size_t size, whole_size;
};

/* The length of a word at `at` that a credential follows, or 0. */
static size_t announces_secret(const char *start, const char *at)
{
	static const struct {
		const char *word;
		const char *marks;   /* of which one must follow it, after any spaces */
		bool takes_any_word; /* after a space too */
	} words[] = {
		{ "auth", "=", true },
		{ "auth2", "", true },
		{ "authorization", ":=\"", true },
		{ "cookie", ":=\"", false },
		{ "requirepass", "=", true },
		{ "masterauth", "=", true },
		{ "setuser", "", true },
		{ "identified", "", true },
		{ "password", "'\"$:=", false },
		{ "passwd", "'\":=", false },
		{ "secret", "\":=", false },
		{ "token", "\":=", false },
		{ "apikey", "\":=", false },
		{ "api_key", "\":=", false },
		{ "api-key", "\":=", false },
	};
	bool is_option = at - start >= 2 && at[-1] == '-' && at[-2] == '-';

	for (size_t i = 0;
	     i < ARRAY_SIZE(words) && (at == start || !isalnum((unsigned char)at[-1])); i++) {
		size_t length = strlen(words[i].word);

		if (strncasecmp(at, words[i].word, length) != 0)
			continue;

		size_t spaces = strspn(at + length, " \t\r\n");
		const char *next = at + length + spaces;

		/* SQL can have a letter before a string's quote. */
		if (*next &&
		    ((spaces && (words[i].takes_any_word || is_option || next[1] == '\'')) ||
		     strchr(words[i].marks, *next)))
			return length;
	}
	return 0;
}

/* The length of "://user:" in a URL that has a password, or 0. */
static size_t announces_login(const char *at)
{
	size_t user = text_starts_with(at, "://") ? 3 + strcspn(at + 3, ":/@ ") : 0;

	return user && at[user] == ':' && at[user + strcspn(at + user, "/@ ")] == '@' ? user + 1
										      : 0;
}

void request_text_clean(const char *raw, char *out, size_t size)
{
	size_t used = 0;

	for (const char *at = raw; *at && used + 1 < size; at++) {
		size_t length = announces_secret(raw, at) ?: announces_login(at);

		if (length) {
			snprintf(out + used, size - used, "%.*s " HIDDEN, (int)length, at);
			return;
		}
		if (!isspace((unsigned char)*at))
			out[used++] = *at;
		else if (used && at[1] && !isspace((unsigned char)at[1]))
			out[used++] = ' ';
	}
	out[used] = '\0';
}

/* Random bytes, as encrypted ones are, pass this about once in 2.7 to the power of their number. */
static bool is_text(const char *bytes, size_t size)
{
	char line[REQUEST_BYTES + 1], escaped[REQUEST_BYTES + 5];

	for (size_t i = 0; i < size; i++)
		line[i] = (char)(isspace((unsigned char)bytes[i]) ? ' ' : bytes[i]);
	/* The window may end in the midst of a character. */
	while (size > REQUEST_BYTES / 2 && line[size - 1] & 0x80)
		size--;
	line[size] = '\0';
	text_escape(line, escaped, sizeof(escaped));
	return size && strlen(line) == size && strcmp(line, escaped) == 0;
}

static bool take_text(const char *bytes, size_t size, bool is_cut, char text[REQUEST_TEXT_SIZE])
{
	char raw[REQUEST_BYTES + sizeof(CUT)];

	if (!is_text(bytes, size))
		return false;
	snprintf(raw, sizeof(raw), "%.*s%s", (int)size, bytes, is_cut ? CUT : "");
	request_text_clean(raw, text, REQUEST_TEXT_SIZE);
	return true;
}

static bool take_first_line(const struct window *window, char text[REQUEST_TEXT_SIZE])
{
	size_t length = strcspn(window->bytes, "\r\n");

	return take_text(window->bytes, length,
			 length == window->size && length < window->whole_size, text);
}

/* Only the request line, so no header is ever kept. */
static bool read_http(const struct window *window, char text[REQUEST_TEXT_SIZE])
{
	size_t method = strspn(window->bytes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

	return method >= 3 && text_starts_with(window->bytes + method, " /") &&
	       take_first_line(window, text);
}

/* Reads "*3\r\n" or "$5\r\n", and moves past it. -1 if that is not there. */
static long read_count(const char **at, char mark)
{
	char *end;

	if (**at != mark || !isdigit((unsigned char)(*at)[1]))
		return -1;

	long count = strtol(*at + 1, &end, 10);

	if (!text_starts_with(end, "\r\n"))
		return -1;
	*at = end + 2;
	return count;
}

/* Returns whether all of the command is in the window. */
static bool read_redis_words(const char **at, const char *end, long count, char *words, size_t size)
{
	for (size_t used = 0; count > 0 && used < size; count--) {
		long length = read_count(at, '$');

		if (length < 0)
			return false;

		int shown = (int)strnlen(*at, (size_t)MIN(length, LONGEST_WORD));

		used += (size_t)snprintf(words + used, size - used, "%.*s%s ", shown, *at,
					 shown < length ? CUT : "");
		if (length > end - *at - 2)
			return false;
		*at += length + 2;
	}
	return true;
}

/* All the commands of a pipeline, since any of them may be the slow one. */
static bool read_redis(const struct window *window, char text[REQUEST_TEXT_SIZE])
{
	const char *at = window->bytes, *end = at + window->size;
	size_t used = 0;
	bool is_whole = true;

	for (long count;
	     is_whole && used < REQUEST_TEXT_SIZE / 2 && (count = read_count(&at, '*')) > 0;) {
		char words[2 * REQUEST_BYTES] = "", command[2 * REQUEST_BYTES];

		is_whole = read_redis_words(&at, end, count, words, sizeof(words));
		request_text_clean(words, command, sizeof(command));
		if (*command)
			used += (size_t)snprintf(text + used, REQUEST_TEXT_SIZE - used, "%s%s",
						 used ? "; " : "", command);
	}
	if (used && !text_ends_with(text, CUT) &&
	    (!is_whole || (size_t)(at - window->bytes) < window->whole_size))
		snprintf(text + used, REQUEST_TEXT_SIZE - used, " " CUT);
	return used;
}

/* A simple query, or the statement of a Parse message. No length is near 16 MB. */
static bool read_postgresql(const struct window *window, char text[REQUEST_TEXT_SIZE])
{
	const char *statement = window->bytes + POSTGRESQL_HEADER,
		   *end = window->bytes + window->size;

	if (window->size <= POSTGRESQL_HEADER || (*window->bytes != 'Q' && *window->bytes != 'P') ||
	    window->bytes[1])
		return false;
	if (*window->bytes == 'P')
		statement += strlen(statement) + 1;
	return statement < end &&
	       take_text(statement, strlen(statement), statement + strlen(statement) == end, text);
}

/* Three bytes of length, the packet's number, and the command. */
static bool read_mysql(const struct window *window, char text[REQUEST_TEXT_SIZE])
{
	const unsigned char *header = (const unsigned char *)window->bytes;

	return window->size > MYSQL_HEADER &&
	       (size_t)(header[0] | header[1] << 8 | header[2] << 16) + 4 == window->whole_size &&
	       !header[3] && header[4] == MYSQL_QUERY &&
	       take_text(window->bytes + MYSQL_HEADER, window->size - MYSQL_HEADER,
			 window->size < window->whole_size, text);
}

/* The rest of a message can begin anywhere, as in the midst of a cookie. */
static bool read_plain_text(const struct window *window, bool is_continuation,
			    char text[REQUEST_TEXT_SIZE])
{
	size_t length = strcspn(window->bytes, "\r\n");
	bool is_whole_line = length && window->bytes[length] == '\n';
	bool ends_headers = strstr(window->bytes, "\r\n\r\n");

	return (!is_continuation || is_whole_line) && !ends_headers &&
	       is_text(window->bytes, window->size) && take_first_line(window, text);
}

void request_text(const struct received_data *data, char text[REQUEST_TEXT_SIZE])
{
	struct window window = { .size = MIN(data->size, REQUEST_BYTES), .whole_size = data->size };

	memcpy(window.bytes, data->bytes, window.size);
	*text = '\0';
	if (!read_http(&window, text) && !read_redis(&window, text) &&
	    !read_postgresql(&window, text) && !read_mysql(&window, text))
		read_plain_text(&window, data->is_continuation, text);
}

bool find_trace_parent(const char *bytes, size_t size, char out[TRACE_PARENT_SIZE])
{
	static const char name[] = "traceparent",
			  shape[] = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
	char text[MAX(RECEIVED_BYTES, REQUEST_TEXT_SIZE)];

	size = MIN(size, sizeof(text) - 1);
	for (size_t i = 0; i < size; i++)
		text[i] = (char)(bytes[i] ?: '\n');
	text[size] = '\0';
	for (const char *at = text; (at = strcasestr(at, name));) {
		size_t same = 0;

		at += strlen(name);
		at += strspn(at, ":=' \t");
		while (at[same] && shape[same] &&
		       strchr(shape[same] == '-' ? "-" : "0123456789abcdef", at[same]))
			same++;
		if (!shape[same])
			return snprintf(out, TRACE_PARENT_SIZE, "%.*s", (int)same, at);
	}
	return false;
}

void peer_text(const struct peer *peer, char *out, size_t size)
{
	char address[INET6_ADDRSTRLEN];

	*out = '\0';
	if (peer->family == AF_UNIX && peer->pid)
		snprintf(out, size, "process %u", peer->pid);
	else if (peer->port && inet_ntop(peer->family, peer->address, address, sizeof(address)))
		snprintf(out, size, peer->family == AF_INET6 ? "[%s]:%u" : "%s:%u", address,
			 ntohs(peer->port));
}
