#include "export/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

#define MAX_CONNECTIONS 64
#define IDLE_SECONDS 30
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct http_server {
	struct http_options options;
	struct MHD_Daemon *daemon;
	bool is_on_loopback;
	char url[NI_MAXHOST + 32];
};

/* Takes as long wherever the two differ. */
static bool is_token(const struct http_server *server, const char *given)
{
	const char *token = server->options.token;
	unsigned differences = 0;

	if (!given || strlen(given) != strlen(token))
		return false;
	for (size_t i = 0; token[i]; i++)
		differences |= (unsigned char)(token[i] ^ given[i]);
	return !differences;
}

/* A browser asks for it as a password. */
static bool has_token(const struct http_server *server, struct MHD_Connection *connection)
{
	const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_AUTHORIZATION);
	char *password = NULL;

	if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
		return is_token(server, header + strlen("Bearer "));
	MHD_free(MHD_basic_auth_get_username_password(connection, &password));

	bool is_right = is_token(server, password);

	MHD_free(password);
	return is_right;
}

/* Any other name could be that of a web page which has pointed it at loopback. */
static bool asks_for_loopback(struct MHD_Connection *connection)
{
	const char *host =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);

	return !host || *host == '[' || !host[strspn(host, "0123456789.:")] ||
	       (text_starts_with(host, "localhost") && strchr(":", host[strlen("localhost")]));
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
			       const char *body, size_t size)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Basic realm=\"tracer\"");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
			      const char *reason)
{
	char line[ERROR_MESSAGE_SIZE + 2];

	snprintf(line, sizeof(line), "%s\n", reason);
	return respond(connection, status, PLAIN_TEXT, line, strlen(line));
}

static enum MHD_Result serve(const struct http_server *server, struct MHD_Connection *connection,
			     const char *path)
{
	AUTO_FREE char *body = NULL;
	size_t size;
	FILE *out = open_memstream(&body, &size);

	if (!out)
		return MHD_NO;

	int result = server->options.serve(server->options.context, path, out);

	if (fclose(out) != 0)
		return MHD_NO;
	if (result < 0)
		return refuse(connection,
			      result == -ENOENT ? MHD_HTTP_NOT_FOUND
						: MHD_HTTP_INTERNAL_SERVER_ERROR,
			      error_message());
	return respond(connection, MHD_HTTP_OK,
		       strcmp(path, METRICS_PATH) == 0 ? "text/plain; version=0.0.4; charset=utf-8"
						       : "text/html; charset=utf-8",
		       body, size);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	const struct http_server *server = context;

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	if (strcmp(path, METRICS_PATH) == 0)
		return serve(server, connection, path);
	if (server->options.token && !has_token(server, connection))
		return refuse(connection, MHD_HTTP_UNAUTHORIZED,
			      "give the token, as a password or as a bearer token");
	if (!server->options.token && !(server->is_on_loopback && asks_for_loopback(connection)))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      "only " METRICS_PATH " is served beyond localhost; start the watch "
			      "with --token-file for the rest");
	return serve(server, connection, path);
}

static int resolve(const char *address, struct addrinfo **found)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	int brackets = colon && *address == '[' && colon[-1] == ']';
	char host[NI_MAXHOST];

	snprintf(host, sizeof(host), "%.*s", colon ? (int)(colon - address) - 2 * brackets : 0,
		 address + brackets);
	if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
		return fail(EINVAL, "'%s' is not an address to listen on; write :PORT or HOST:PORT",
			    address);

	int code = getaddrinfo(*host ? host : "127.0.0.1", port,
			       &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, found);

	return code ? fail(EINVAL, "cannot listen on %s: %s; name one of this machine's addresses",
			   address, gai_strerror(code))
		    : 0;
}

static void describe(struct http_server *server, int listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(listener, (struct sockaddr *)&address, &size);
	getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	server->is_on_loopback = text_starts_with(host, "127.") || strcmp(host, "::1") == 0;
	snprintf(server->url, sizeof(server->url),
		 strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static int listen_on(const char *name)
{
	struct addrinfo *address;

	TRY(resolve(name, &address));

	AUTO_CLOSE int fd =
		socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool listens = fd >= 0 &&
		       setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
		       bind(fd, address->ai_addr, address->ai_addrlen) == 0 &&
		       listen(fd, MAX_CONNECTIONS) == 0;
	int code = errno;

	freeaddrinfo(address);
	return listens ? take_fd(&fd)
		       : fail(code, "cannot listen on %s: %s; choose another address with --listen",
			      name, strerror(code));
}

int http_server_create(const struct http_options *options, struct http_server **out)
{
	AUTO(http_server) server = calloc(1, sizeof(*server));

	if (!server)
		return fail_memory();

	int listener = listen_on(options->address);

	TRY(listener);
	server->options = *options;
	describe(server, listener);
	server->daemon = MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return fail(EAGAIN, "cannot start the HTTP server; raise the limits on processes "
				    "and open files");
	*out = TAKE(server);
	return 0;
}

void http_server_destroy(struct http_server *server)
{
	if (server && server->daemon)
		MHD_stop_daemon(server->daemon);
	free(server);
}

const char *http_server_url(const struct http_server *server)
{
	return server->url;
}
