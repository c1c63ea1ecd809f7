#include "collector/requests/mask.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_masked(const char *url, bool cut, const char *expected) {
    g_autofree char *masked = mask_url(url, strlen(url), cut);
    assert_string_equal(masked, expected);
}

static void keeps_routes(void **) {
    static const char *const routes[] = {
        "/",
        "/api/v2/orders/",
        "/healthcheck",
        "/.well-known/openid-configuration",
        "/static/app.min.js",
        "/trpc/user.getById",
        "/oauth2/authentication",
        "/API/graphql",
        "/_next/reset_password",
        "/socket.io/",
        "/recommendations/notifications/subscriptions",
        "*",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        assert_masked(routes[i], false, routes[i]);
    assert_masked("/%D0%B7%D0%B0%D0%BA%D0%B0%D0%B7%D1%8B", false, "/заказы");
}

static void hides_ids_tokens_and_addresses(void **) {
    static const char *const secrets[] = {
        "48213",
        "user1",
        "550e8400-e29b-41d4-a716-446655440000",
        "deadbeef",
        "jane@example.com",
        "jane%40example.com",
        "jane.doe",
        "example.com",
        "10.0.0.1",
        "[::1]",
        "+15551234567",
        "QXZKPT",
        "VStGXRjdHiBmyT",
        "eyJhbGciOi.eyJzdWIiOi.SflKxw",
        "a;jsessionid=abc",
        "a%2Fb",
        "%1b%5b",
        "%ff",
        "%00",
        "%",
        "invoice-17.pdf",
        "١٢٣",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        g_autofree char *url = g_strdup_printf("/users/%s/ids", secrets[i]);
        assert_masked(url, false, "/users/*/ids");
    }
}

static void keeps_only_the_path(void **) {
    assert_masked("/search?q=/secret", false, "/search");
    assert_masked("/page#secret", true, "/page");
    assert_masked("http://jane:secret@host/orders?x", false, "/orders");
    assert_masked("http://host?x=/secret", false, "/");
    assert_masked("host:443", false, "*");
    assert_masked("/orders/jane", true, "/orders/...");
}

static void hides_nearly_all_random_tokens(void **) {
    static const char *const alphabets[] = {"0123456789abcdef", G_CSET_a_2_z,
                                            G_CSET_a_2_z G_CSET_A_2_Z, G_CSET_A_2_Z "234567",
                                            G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_"};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t i = 0; i < G_N_ELEMENTS(alphabets); i++) {
        int shown = 0;
        for (int round = 0; round < 10000; round++) {
            char url[23] = "/";
            for (size_t at = 1; at < sizeof url - 1; at++)
                url[at] = alphabets[i][g_rand_int_range(random, 0, (int)strlen(alphabets[i]))];
            g_autofree char *masked = mask_url(url, strlen(url), false);
            shown += strcmp(masked, "/*") != 0;
        }
        assert_in_range(shown, 0, 2);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_routes),
        cmocka_unit_test(hides_ids_tokens_and_addresses),
        cmocka_unit_test(keeps_only_the_path),
        cmocka_unit_test(hides_nearly_all_random_tokens),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
