/* An open ELF file: its identity, and the bytes behind its addresses. */
#pragma once

#include <gelf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/cpu.h"
#include "base/vec.h"

#define BUILD_ID_TEXT_SIZE 65

struct segment {
	uint64_t address, file_offset, size;
	bool is_code, is_writable;
	const uint8_t *bytes; /* read on first use */
};

struct address_range {
	uint64_t start, size;
};

#define ALL_ADDRESSES ((struct address_range){ 0, UINT64_MAX })

struct address_ranges {
	VEC(struct address_range) list;
};

struct elf_file {
	int fd;
	Elf *elf;
	pthread_mutex_t reading; /* lets several threads call elf_file_bytes() */
	const struct cpu *cpu;
	bool is_fixed_address; /* not position-independent */
	bool has_interpreter;
	bool is_go;
	uint64_t entry;
	const char *soname;		   /* or NULL */
	char build_id[BUILD_ID_TEXT_SIZE]; /* hex, or empty */
	VEC(struct segment) segments;
	VEC(struct address_range) stub_sections; /* the PLT and its relatives */
};

/* Takes over `fd`, also on failure. `path` is for messages. -ENOEXEC means it is not ELF. */
int elf_file_init(struct elf_file *file, int fd, const char *path);
void elf_file_deinit(struct elf_file *file);

/* The bytes from `address` to the end of its segment, or NULL. */
const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t address, size_t *available);
/* The unsigned number of `size` bytes at `address`, or 0. */
uint64_t elf_file_number(struct elf_file *file, uint64_t address, size_t size);
const struct segment *elf_file_segment(const struct elf_file *file, uint64_t address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);
bool elf_file_is_stub(const struct elf_file *file, uint64_t address);
/* `address` must be in a segment. */
uint64_t elf_file_offset(const struct elf_file *file, uint64_t address);

/* Refuses a file whose tables would take more memory than it takes disk. Always end `*elf`. */
int elf_open(int fd, const char *path, Elf **elf);
bool elf_sections_fit(Elf *elf, uint64_t size);
/* Empty if it has none. */
const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);

static inline bool range_contains(struct address_range range, uint64_t address)
{
	return address - range.start < range.size;
}
