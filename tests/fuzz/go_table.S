/* A Go program in miniature, as a real one is too large to mutate well. */
	.text
first:	cmp 16(%r14), %rsp
	jbe 1f
	call second
	ret
1:	call second
	jmp first
second:	ret
last:

	.section .gopclntab, "a"
table:	.quad 0xfffffff1, 2, 0, 0, names - table, 0, 0, 0, functions - table
names:	.asciz "main.first"
other:	.asciz "main.second"
functions:
	.long 0, 1f - functions, second - first, 2f - functions, last - first
1:	.long 0, 0
2:	.long second - first, other - names
	.section .note.GNU-stack, "", @progbits
