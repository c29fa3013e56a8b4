#include "server/run/report.h"

#include <string.h>
#include <sys/socket.h>

union passed_socket {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

bool report_send(int link, struct report report) {
    union passed_socket passed = {.space = {0}};
    struct iovec body = {&report, sizeof report};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (report.request >= 0) {
        passed.header.cmsg_level = SOL_SOCKET;
        passed.header.cmsg_type = SCM_RIGHTS;
        passed.header.cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(&passed.header), &report.request, sizeof(int));
        message.msg_control = &passed;
        message.msg_controllen = sizeof passed;
    }
    return sendmsg(link, &message, MSG_NOSIGNAL) == sizeof report;
}

bool report_receive(int link, struct report *report) {
    union passed_socket passed;
    struct iovec body = {report, sizeof *report};
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &passed, .msg_controllen = sizeof passed};
    if (recvmsg(link, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != sizeof *report)
        return false;
    report->request = -1;
    if (CMSG_FIRSTHDR(&message) != NULL)
        memcpy(&report->request, CMSG_DATA(&passed.header), sizeof(int));
    return true;
}
