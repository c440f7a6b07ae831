/* 3,000 functions, and one that calls each once. */
#define FUNCTIONS 3000

.altmacro
.macro define number
	.type f_\number, @function
f_\number:
	push %rbx
	call nothing
	pop %rbx
	ret
	.size f_\number, . - f_\number
.endm
.macro invoke number
	call f_\number
.endm
.macro for_each action
	.set number, 0
	.rept FUNCTIONS
	\action %number
	.set number, number + 1
	.endr
.endm

	.text
nothing:
	ret
	for_each define
	.globl CALL_ALL
CALL_ALL:
	for_each invoke
	xor %eax, %eax
	ret
	.section .note.GNU-stack, "", @progbits
