#pragma once

/* Fails, with the fix, unless this process may load and attach the BPF programs. */
int privileges_check(void);
