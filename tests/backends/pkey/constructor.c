/* A library that calls back into the program while the loader holds its lock. */
void while_loading(void);

__attribute__((constructor)) static void start(void)
{
    while_loading();
}
