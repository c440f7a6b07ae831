/*
 * A server on loopback, with a thread for each connection. It answers each piece
 * of data with a line. If the data has one of the words in `actions`, it is slow in that way first.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

#define MILLISECOND 1000000LL
#define INLINE static inline __attribute__((always_inline))

struct pair {
	long first, second;
};

const char *current_job;
char current_user[32];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other_mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile bool must_release;
static struct sockaddr_in address = { .sin_family = AF_INET };

INLINE long long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

INLINE void spin(void)
{
	for (volatile int i = 0; i < 300000; i++) {
	}
}

INLINE void use_cpu(long long ms)
{
	for (long long end = cpu_time() + ms * MILLISECOND; cpu_time() < end;)
		spin();
}

INLINE void say(const char *what)
{
	printf("%s %d\n", what, gettid());
}

TRACED void t_sort(void)
{
	use_cpu(45);
}

TRACED void t_scan(void)
{
	use_cpu(35);
}

TRACED void t_format(void)
{
	use_cpu(20);
}

TRACED void t_rebuild_index(void)
{
	while (!must_release)
		spin();
}

TRACED const char *t_look_up(int id, double weight, const char *name, unsigned char flags,
			     bool is_slow, const char *password)
{
	use_cpu(is_slow ? 30 : 0);
	return id && weight && name && flags && password ? "found" : NULL;
}

TRACED long t_add_pair(short extra, struct pair pair)
{
	use_cpu(30);
	return pair.first + pair.second + extra;
}

TRACED void t_compute(void)
{
	t_scan();
	t_sort();
	t_format();
	NOT_A_TAIL_CALL();
}

TRACED void t_merge(void)
{
	t_sort();
	t_scan();
	t_sort();
	NOT_A_TAIL_CALL();
}

TRACED void t_hold(void)
{
	pthread_mutex_lock(&mutex);
	must_release = false;
	say("holding");
	t_rebuild_index();
	pthread_mutex_unlock(&mutex);
	NOT_A_TAIL_CALL();
}

TRACED void t_want(void)
{
	say("wanting");
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	NOT_A_TAIL_CALL();
}

TRACED void t_release(void)
{
	must_release = true;
}

/* These two leave the lock with the connection, as a transaction does. */
TRACED void t_begin(void)
{
	pthread_mutex_lock(&mutex);
}

TRACED void t_commit(void)
{
	pthread_mutex_unlock(&mutex);
	NOT_A_TAIL_CALL();
}

TRACED void t_cross(void)
{
	pthread_mutex_lock(&other_mutex);
	t_want();
	NOT_A_TAIL_CALL();
}

TRACED void t_other(void)
{
	say("crossing");
	pthread_mutex_lock(&other_mutex);
	NOT_A_TAIL_CALL();
}

TRACED void t_flock(void)
{
	int fd = open("locked", O_RDONLY);

	say("wanting");
	flock(fd, LOCK_EX);
	close(fd);
}

/* Asks this very server, over a connection that it opens itself. */
TRACED void t_ask(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char reply[32];

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    write(fd, "job", 3) < 0 || read(fd, reply, sizeof(reply)) < 0)
		abort();
	close(fd);
}

/* Serves no request. */
TRACED void *t_background(void *unused)
{
	for (int i = 0; i < 8; i++)
		usleep(80000);
	t_ask();
	say("asked");
	return unused;
}

TRACED void t_spawn(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, t_background, NULL);
}

TRACED void t_sync(void)
{
	static char block[1 << 20];
	int fd = open("synced", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	for (int i = 0; i < 32; i++)
		if (write(fd, block, sizeof(block)) < 0)
			abort();
	fsync(fd);
	close(fd);
}

TRACED void t_populate(void)
{
	for (long long end = cpu_time() + 60 * MILLISECOND; cpu_time() < end;)
		munmap(mmap(NULL, 16 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
			    -1, 0),
		       16 << 20);
}

TRACED void t_arguments(void)
{
	for (int i = 0; i < 20; i++)
		t_look_up(i, 1, "quick", 1, false, "");
	t_look_up(-7, 2.5, "bob\033[31m", 200, true, "hunter2");
	t_add_pair(-3, (struct pair){ 10, 20 });
	NOT_A_TAIL_CALL();
}

TRACED void t_job(void)
{
	current_job = "nightly\nexport";
	strcpy(current_user, "carol");
	t_sort();
	current_job = NULL;
	*current_user = '\0';
}

static const struct {
	const char *word;
	void (*run)(void);
} actions[] = {
	{ "compute", t_compute }, { "hold", t_hold },	      { "want", t_want },
	{ "release", t_release }, { "begin", t_begin },	      { "commit", t_commit },
	{ "cross", t_cross },	  { "other", t_other },	      { "flock", t_flock },
	{ "sync", t_sync },	  { "populate", t_populate }, { "arguments", t_arguments },
	{ "job", t_job },	  { "spawn", t_spawn },	      { "merge", t_merge },
};

TRACED void *t_serve(void *connection)
{
	int client = (int)(long)connection;
	char data[4096];

	for (ssize_t size; (size = read(client, data, sizeof(data))) > 0;) {
		for (size_t i = 0; i < sizeof(actions) / sizeof(*actions); i++)
			if (memmem(data, size, actions[i].word, strlen(actions[i].word)))
				actions[i].run();
		if (!memmem(data, size, "unanswered", strlen("unanswered")))
			dprintf(client, "%d\n", gettid());
		else
			say("ignored");
	}
	close(client);
	return NULL;
}

int main(void)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	pthread_t thread;

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 16) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0)
		return 1;
	setlinebuf(stdout);
	printf("port %d ready\n", ntohs(address.sin_port));
	for (long client; (client = accept(listener, NULL, NULL)) >= 0;)
		pthread_create(&thread, NULL, t_serve,
			       (void *)client); // NOLINT(performance-no-int-to-ptr)
	return 1;
}
