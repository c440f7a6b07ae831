/* What is shown of the bytes that a server received. */
#include "explain/request_text.h"

#include <criterion/criterion.h>
#include <stdio.h>

#include "base/vec.h"
#include "random.h"

#define SECRET "zq9zq9zq9"
#define BYTES(literal) literal, sizeof(literal) - 1

static const char *shown(const char *bytes, size_t size, bool is_continuation)
{
	static char text[REQUEST_TEXT_SIZE];
	struct received_data data = { (uint32_t)size, is_continuation };

	memcpy(data.bytes, bytes, MIN(size, REQUEST_BYTES));
	request_text(&data, text);
	return text;
}

Test(requests, each_protocol_gives_its_own_words)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *text;
	} cases[] = {
		{ BYTES("GET /a?b=1 HTTP/1.1\r\nHost: x\r\n\r\n"), "GET /a?b=1 HTTP/1.1" },
		{ BYTES("POST /auth/login HTTP/1.0\n\n\x80\x01"), "POST /auth/login HTTP/1.0" },
		{ BYTES("GET /a?token=" SECRET " HTTP/1.1\r\n"), "GET /a?token [hidden]" },
		{ BYTES("*2\r\n$4\r\nKEYS\r\n$1\r\n*\r\n"), "KEYS *" },
		{ BYTES("*2\r\n$4\r\nauth\r\n$1\r\nx\r\n*1\r\n$4\r\nPING\r\n"),
		  "auth [hidden]; PING" },
		{ BYTES("*5\r\n$5\r\nHELLO\r\n$1\r\n3\r\n$4\r\nAUTH\r\n$1\r\nu\r\n$1\r\nx\r\n"),
		  "HELLO 3 AUTH [hidden]" },
		{ BYTES("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$900\r\nabc"), "SET k abc..." },
		{ BYTES("GET /?client_secret=" SECRET "\r\n"), "GET /?client_secret [hidden]" },
		{ BYTES("create role z password E'" SECRET "'\n"),
		  "create role z password [hidden]" },
		{ BYTES("open postgres://u:" SECRET "@h/db\n"), "open postgres://u: [hidden]" },
		{ BYTES("open http://h:80/a@b\n"), "open http://h:80/a@b" },
		{ BYTES("db --password " SECRET "\n"), "db --password [hidden]" },
		{ BYTES("KEYS auth:*\r\n"), "KEYS auth:*" },
		{ BYTES("DEBUG SLEEP 1\r\n"), "DEBUG SLEEP 1" },
		{ BYTES("Q\0\0\0\x18SELECT\n\t  'caf\xc3\xa9'\0"), "SELECT 'caf\xc3\xa9'" },
		{ BYTES("Q\0\0\0\x20SELECT password FROM auth_user\0"),
		  "SELECT password FROM auth_user" },
		{ BYTES("Q\0\0\0\x20"
			"ALTER ROLE a PASSWORD 'x'\0"),
		  "ALTER ROLE a PASSWORD [hidden]" },
		{ BYTES("P\0\0\0\x15s1\0SELECT $1\0\0\0B"), "SELECT $1" },
		{ BYTES("p\0\0\0\x0e" SECRET "\0"), "" },
		{ BYTES("\x09\0\0\0\x03SELECT 1"), "SELECT 1" },
		{ BYTES("\x16\x03\x01\x02\0\x01"), "" },
		{ BYTES("hello\x1b[2J\n"), "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_expect_str_eq(shown(cases[i].bytes, cases[i].size, false), cases[i].text);
}

Test(requests, no_secret_is_shown_however_a_message_is_cut_into_pieces)
{
	static const char *const forms[] = {
		"GET /%s HTTP/1.1\r\ncOOkie: a=" SECRET "; b=" SECRET
		"\r\nAuthorization: Basic " SECRET "\r\n\r\n",
		"*3\r\n$3\r\nGET\r\n$1\r\n%.1s\r\n$1\r\nb\r\n*2\r\n$4\r\nAUTH\r\n$9\r\n" SECRET
		"\r\n",
		"AUTH %.3s" SECRET "\r\n",
	};
	size_t with_text = 0;

	for (uint64_t round = 0; round < 3000; round++) {
		char padding[400] = "p", message[800];
		uint64_t seed = round;

		memset(padding, 'p', random_below(&seed, sizeof(padding)));

		size_t size = (size_t)snprintf(message, sizeof(message),
					       forms[round % ARRAY_SIZE(forms)], padding);

		for (size_t at = 0, piece; at < size; at += piece) {
			piece = 1 + random_below(&seed, size - at);

			const char *text = shown(message + at, piece, at > 0);

			if (strstr(text, "zq") || strstr(text, "q9"))
				cr_assert_fail("round %d shows %s", (int)round, text);
			with_text += *text != '\0';
		}
	}
	cr_assert_gt(with_text, 2000);
}

Test(requests, random_bytes_are_never_a_request)
{
	for (uint64_t round = 0; round < 20000; round++) {
		uint64_t seed = round;
		char bytes[REQUEST_BYTES];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)random_next(&seed);
		/* The shortest encrypted record has a tag of 16 bytes, its type and one more. */
		if (*shown(bytes, 18 + random_below(&seed, sizeof(bytes)), false))
			cr_assert_fail("round %d", (int)round);
	}
}
