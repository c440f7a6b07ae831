/* Runs the Go library. Its thread-local moves the library's, in this program only. */
void GoMain(void);

static __thread volatile char padding[200];

int main(void)
{
	GoMain();
	return padding[0];
}
