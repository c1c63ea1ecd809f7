// The shim's picture of libuv's structures against uv.h.
#include "tests/unit/random.h"
#include "tracer/libuv/layout.h"

#include <uv.h>

#define SAME_PLACE(ours, our_field, theirs, their_field)                                           \
    assert_int_equal(offsetof(struct ours, our_field), offsetof(theirs, their_field))

static void loops(void **state) {
    assert_int_equal(sizeof(struct uv_loop), sizeof(uv_loop_t));
    SAME_PLACE(uv_loop, active_handles, uv_loop_t, active_handles);
    SAME_PLACE(uv_loop, handles, uv_loop_t, handle_queue);
    SAME_PLACE(uv_loop, active_requests, uv_loop_t, active_reqs);
    SAME_PLACE(uv_loop, internals, uv_loop_t, internal_fields);
    SAME_PLACE(uv_loop, stop_flag, uv_loop_t, stop_flag);
    SAME_PLACE(uv_loop, backend_fd, uv_loop_t, backend_fd);
    SAME_PLACE(uv_loop, pending, uv_loop_t, pending_queue);
    SAME_PLACE(uv_loop, closing_handles, uv_loop_t, closing_handles);
    SAME_PLACE(uv_loop, idle_handles, uv_loop_t, idle_handles);
    SAME_PLACE(uv_loop, nearest_timer, uv_loop_t, timer_heap.min);
    SAME_PLACE(uv_loop, time_ms, uv_loop_t, time);
}

static void handles(void **state) {
    SAME_PLACE(uv_handle, loop, uv_handle_t, loop);
    SAME_PLACE(uv_handle, type, uv_handle_t, type);
    SAME_PLACE(uv_handle, queue, uv_handle_t, handle_queue);
    SAME_PLACE(uv_handle, due_ms, uv_handle_t, u.reserved[3]);
    SAME_PLACE(uv_handle, flags, uv_handle_t, flags);
    SAME_PLACE(uv_handle, callback, uv_process_t, exit_cb);
    SAME_PLACE(uv_handle, number, uv_process_t, pid);
    SAME_PLACE(uv_handle, number, uv_signal_t, signum);
    SAME_PLACE(uv_handle, timer.timeout_ms, uv_timer_t, timeout);
    SAME_PLACE(uv_handle, timer.repeat_ms, uv_timer_t, repeat);
    assert_int_equal(HANDLE_TYPE_PROCESS, UV_PROCESS);
    assert_int_equal(HANDLE_TYPE_SIGNAL, UV_SIGNAL);
    assert_int_equal(HANDLE_TYPE_COUNT, UV_HANDLE_TYPE_MAX);
}

static void requests(void **state) {
    SAME_PLACE(uv_request, job, uv_req_t, reserved[2]);
    assert_int_equal(offsetof(struct uv_request, fs_type), sizeof(uv_req_t));
    SAME_PLACE(uv_request, fs_type, uv_fs_t, fs_type);
    SAME_PLACE(uv_request, handles[WRITE_HANDLE], uv_write_t, handle);
    SAME_PLACE(uv_request, handles[CONNECT_HANDLE], uv_connect_t, handle);
    SAME_PLACE(uv_request, handles[SHUTDOWN_HANDLE], uv_shutdown_t, handle);
    SAME_PLACE(uv_request, handles[UDP_SEND_HANDLE], uv_udp_send_t, handle);
    assert_int_equal(FS_CALLBACK_OFFSET, offsetof(uv_fs_t, cb));
    assert_int_equal(FS_WORK_OFFSET, offsetof(uv_fs_t, work_req));
    assert_int_equal(DNS_WORK_OFFSET, offsetof(uv_getaddrinfo_t, work_req));
    assert_int_equal(DNS_WORK_OFFSET, offsetof(uv_getnameinfo_t, work_req));
    assert_int_equal(RANDOM_WORK_OFFSET, offsetof(uv_random_t, work_req));
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loops), cmocka_unit_test(handles),
                                       cmocka_unit_test(requests)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
