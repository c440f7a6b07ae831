/* 3,000 functions, and one that calls each once. */
#define FUNCTIONS 3000

#ifdef __aarch64__
#define CALL bl
#define ENTER stp x29, x30, [sp, -16]!
#define LEAVE ldp x29, x30, [sp], 16
#define CLEAR_RESULT mov w0, 0
#else
#define CALL call
#define ENTER push %rbx
#define LEAVE pop %rbx
#define CLEAR_RESULT xor %eax, %eax
#endif

.altmacro
.macro define number
	.type f_\number, @function
f_\number:
	ENTER
	CALL nothing
	LEAVE
	ret
	.size f_\number, . - f_\number
.endm
.macro invoke number
	CALL f_\number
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
	ENTER
	for_each invoke
	CLEAR_RESULT
	LEAVE
	ret
	.section .note.GNU-stack, "", @progbits
