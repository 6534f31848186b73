/* Linked into the supervisor, which gets no environment. A data race then ends the run. */
const char *__tsan_default_options(void)
{
    return "halt_on_error=1";
}
