/* The baseline for opening a vault: an ordinary, dynamically linked program that does nothing. */
int main(void)
{
    return 0;
}
