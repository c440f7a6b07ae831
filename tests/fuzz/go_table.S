/* A Go program in miniature, as a real one is too large to mutate well. */
	.text
first:	cmp 16(%r14), %rsp
	jbe 1f
	call second
	ret
1:	call second
	jmp first
second:	mov %rdi, %fs:-48
	ret
last:

	.section .gopclntab, "a"
table:	.quad 0xfffffff1, 2, 0, 0, names - table, 0, 0, 0, functions - table
names:	.asciz "main.first"
other:	.asciz "setg_gcc"
functions:
	.long 0, 1f - functions, second - first, 2f - functions, last - first
1:	.long 0, 0
2:	.long second - first, other - names

	.section .go.module, "aw"
	.balign 8
	.quad table, names
	.fill 14, 8
	.quad functions, 3, 3, 0, first, last, first

	.section .go.fipsinfo, "aw"
	.fill 7, 8
	.quad second, last

	.section .go.buildinfo, "aw"
	.ascii "DefaultGODEBUG=fips140=on"
	.section .note.GNU-stack, "", @progbits
