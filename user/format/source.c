#include "format/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/error.h"

#define READ_AHEAD (256U << 10)
#define READ_AHEAD_AFTER_JUMP 4096
#define LARGEST_UNPACKED (UINT64_C(64) << 30)
#define GZIP_MAGIC 0x8b1f
#define GZIP_WINDOW (16 + MAX_WBITS)

int fail_temporary_file(void)
{
	return fail(errno,
		    "cannot keep a temporary copy of the input: %s; set TMPDIR to a disk with room",
		    strerror(errno));
}

/* Prefers /var/tmp, as /tmp is often in memory and the input may be large. */
int temporary_file(FILE **file)
{
	int fd = open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	*file = fd < 0 ? tmpfile() : fdopen(fd, "w+");
	return *file ? 0 : fail_temporary_file();
}

int fail_damaged(const struct source *source, uint64_t offset, const char *cause)
{
	return fail(EBADMSG,
		    "%s is damaged at offset %" PRIu64 " (%s); copy it again as a binary file",
		    source->name, offset, cause);
}

int fail_cut_in_header(const struct source *source)
{
	return fail(EBADMSG, "%s is cut off inside its header, so it holds no event; copy it again",
		    source->name);
}

static int fail_read(const struct source *source)
{
	return fail(errno, "cannot read %s: %s; name a trace file", source->name, strerror(errno));
}

/* Appends up to `size` bytes to the window. */
static int append(struct source *source, FILE *from, size_t size)
{
	TRY(vec_reserve(&source->window, source->window.count + size + 1));

	size_t got = fread(source->window.items + source->window.count, 1, size, from);

	source->window.count += got;
	if (got < size)
		source->end = MIN(source->end, source->window_offset + source->window.count);
	return ferror(from) ? fail_read(source) : 0;
}

static int read_at(struct source *source, FILE *from, off_t origin, uint64_t offset, size_t size)
{
	bool is_jump = offset - source->window_offset > source->window.count;

	source->window_offset = offset;
	source->window.count = 0;
	/* A stream in memory cannot seek past its end. */
	if (fseeko(from, origin + (off_t)offset, SEEK_SET) < 0)
		return errno == EINVAL ? 0 : fail_read(source);
	return append(source, from, MAX(size, is_jump ? READ_AHEAD_AFTER_JUMP : READ_AHEAD));
}

/* Reads no more than is asked for, so that a live stream is shown as it comes. */
static int slide(struct source *source, uint64_t offset, size_t size)
{
	size_t gone = MIN(offset - source->window_offset, source->window.count);

	if (gone)
		memmove(source->window.items, source->window.items + gone,
			source->window.count -= gone);
	source->window_offset += gone;
	TRY(append(source, source->stream,
		   offset + size - source->window_offset - source->window.count));
	source->pulled = source->window_offset + source->window.count;
	return 0;
}

static int copy_until(struct source *source, uint64_t end)
{
	char bytes[1 << 16];

	/* Until the format is known, the start is only in the window. */
	if (!source->copy) {
		TRY(temporary_file(&source->copy));
		if (source->pulled)
			fwrite(source->window.items, 1, source->pulled, source->copy);
	}
	fseeko(source->copy, 0, SEEK_END);
	for (size_t got;
	     source->pulled < end && (got = fread(bytes, 1, sizeof(bytes), source->stream));
	     source->pulled += got)
		if (fwrite(bytes, 1, got, source->copy) != got)
			return fail_temporary_file();
	if (ferror(source->stream))
		return fail_read(source);
	return fflush(source->copy) == 0 ? 0 : fail_temporary_file();
}

int source_fetch(struct source *source, uint64_t offset, size_t size)
{
	if (source->origin >= 0)
		return read_at(source, source->stream, source->origin, offset, size);
	if (source->is_read_once || (!offset && !source->copy))
		return slide(source, offset, size);
	TRY(copy_until(source, offset + MAX(size, READ_AHEAD)));
	return read_at(source, source->copy, 0, offset, size);
}

int source_view_all_at_hand(struct source *source, uint64_t offset, size_t size,
			    struct cursor *bytes)
{
	TRY(source_view(source, offset, size, bytes));
	return cursor_left(bytes) < size
		       ? 0
		       : source_view(source, offset,
				     source->window_offset + source->window.count - offset, bytes);
}

static int take_over(struct source *source, FILE *temporary)
{
	cleanup_stream(&source->unpacked);
	source->stream = source->unpacked = temporary;
	source->origin = 0;
	source->end = UINT64_MAX;
	source->is_read_once = false;
	source->window_offset = source->window.count = 0;
	return fflush(temporary) == 0 && !ferror(temporary) ? 0 : fail_temporary_file();
}

static void end_inflating(z_stream *stream)
{
	inflateEnd(stream);
}

static int inflate_all(z_stream *stream, FILE *out, int *status)
{
	uint8_t bytes[1 << 16];

	do {
		stream->next_out = bytes;
		stream->avail_out = sizeof(bytes);
		*status = inflate(stream, Z_NO_FLUSH);
		if (fwrite(bytes, 1, sizeof(bytes) - stream->avail_out, out) !=
		    sizeof(bytes) - stream->avail_out)
			return fail_temporary_file();
	} while (*status == Z_OK && !stream->avail_out);
	return 0;
}

/* Members may follow one another, as after 'cat a.gz b.gz'. */
static int unpack_gzip(struct source *source)
{
	CLEANUP(end_inflating) z_stream stream = { 0 };
	AUTO_FCLOSE FILE *out = NULL;
	int status = inflateInit2(&stream, GZIP_WINDOW);
	struct cursor packed;

	if (status != Z_OK)
		return fail_memory();
	TRY(temporary_file(&out));
	source->is_read_once = true;
	for (uint64_t offset = 0;; offset += cursor_left(&packed) - stream.avail_in) {
		TRY(source_view(source, offset, READ_AHEAD, &packed));
		if (!cursor_left(&packed) || (status == Z_STREAM_END && *packed.at != 0x1f))
			break;
		if (status == Z_STREAM_END)
			inflateReset(&stream);
		stream.next_in = (Bytef *)packed.at;
		stream.avail_in = (uInt)cursor_left(&packed);
		TRY(inflate_all(&stream, out, &status));
		if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
			return fail_damaged(source, offset + cursor_left(&packed) - stream.avail_in,
					    "its gzip data does not unpack");
		if ((uint64_t)ftello(out) > LARGEST_UNPACKED)
			return fail(EFBIG,
				    "%s unpacks to over the limit of 64 GiB; unpack it yourself "
				    "with gunzip",
				    source->name);
	}
	source->was_cut_off = status != Z_STREAM_END;
	return take_over(source, TAKE(out));
}

static int unpack_if_gzip(struct source *source)
{
	struct cursor start;

	TRY(source_view(source, 0, 2, &start));
	return cursor_unsigned(&start, 2) == GZIP_MAGIC ? unpack_gzip(source) : 0;
}

int source_replace(struct source *source, FILE *temporary)
{
	return take_over(source, temporary) ?: unpack_if_gzip(source);
}

int source_init(struct source *source, FILE *stream, const char *name)
{
	*source = (struct source){
		.name = name, .stream = stream, .origin = ftello(stream), .end = UINT64_MAX
	};
	return unpack_if_gzip(source);
}

void source_deinit(struct source *source)
{
	cleanup_stream(&source->unpacked);
	cleanup_stream(&source->copy);
	vec_free(&source->window);
}
