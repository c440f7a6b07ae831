/* Its `ret` would have to be stepped, so a return probe is cheaper where one is safe. */
long t_leaf(const long *values, long count)
{
	long total = 0;

	do
		total += *values++;
	while (--count);
	return total;
}
