#include "ebpf/containers.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>

#include "core/events.h"
#include "core/machine.h"
#include "core/steering.h"
#include "ebpf/ring.h"

static int changes = -1;

static void list_networks(void)
{
    struct settings *settings = ring_settings();
    struct ifaddrs *all;
    size_t count = 0;
    if (getifaddrs(&all))
        return;
    for (const struct ifaddrs *it = all; it && count < NETWORKS; it = it->ifa_next) {
        if (!it->ifa_addr || it->ifa_addr->sa_family != AF_INET)
            continue;
        uint32_t mask = ((struct sockaddr_in *)it->ifa_netmask)->sin_addr.s_addr;
        uint32_t address = ((struct sockaddr_in *)it->ifa_addr)->sin_addr.s_addr;
        settings->networks[count++] = (struct network){address & mask, mask};
    }
    memset(settings->networks + count, 0, (NETWORKS - count) * sizeof(struct network));
    freeifaddrs(all);
}

static bool is_inside(uint32_t address)
{
    const struct network *networks = ring_settings()->networks;
    for (size_t i = 0; i < NETWORKS && networks[i].mask; i++)
        if ((address & networks[i].mask) == networks[i].address)
            return true;
    return false;
}

void containers_start(void)
{
    struct sockaddr_nl wanted = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR};
    changes = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (bind(changes, (void *)&wanted, sizeof wanted))
        die("can't watch the network");
    ring_settings()->machine_gateway = htonl(MACHINE_GATEWAY);
    list_networks();
    steering_set_inside(is_inside);
}

void containers_follow_networks(void)
{
    if (changes >= 0 && (recv(changes, NULL, 0, 0) >= 0 || errno == ENOBUFS))
        list_networks();
}

/* `text` is how a write began, with "POST /". Only what names a container or a build is kept. */
void containers_take_request(const struct task *task, const char *text, size_t size)
{
    char line[256], *path = line + strlen("POST "), name[129] = "", action[9] = "";
    snprintf(line, sizeof line, "%.*s", (int)size, text);
    path[strcspn(path, " ?")] = 0;
    if (!strncmp(path, "/v1.", 4))
        path = strchrnul(path + 1, '/');
    if (!strcmp(path, "/build") || !strcmp(path, "/grpc"))
        strcpy(action, "build");
    else if (sscanf(path, "/containers/%128[^/]/%8s", name, action) != 2 ||
             (strcmp(action, "start") && strcmp(action, "restart") && strcmp(action, "exec")))
        return;
    event_begin("engine", task->process);
    event_text("action", action);
    event_text("container", name);
    event_end();
}
