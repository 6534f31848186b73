#include "machine/settings.h"

#include <stdarg.h>

#include "core/spec.h"

char **settings_all(const char *key)
{
    static struct words text;
    if (!text.bytes)
        text = read_to_end(open("/settings", O_RDONLY));
    return spec_values(text.bytes, text.size, key);
}

long settings_number(const char *key)
{
    return atol(*settings_all(key) ?: "0");
}

/* In one write, as the kernel's own files want it. */
void put_file(const char *path, const char *format, ...)
{
    char text[512];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(text, sizeof text, format, values), fd = open(path, O_WRONLY);
    va_end(values);
    if (fd < 0 || write(fd, text, length) != length)
        die(path);
    close(fd);
}
