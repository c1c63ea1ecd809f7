// An addon that blocks for 400 ms: in the standard library, or with an argument, asleep.
#include <algorithm>
#include <chrono>
#include <node_api.h>
#include <random>
#include <unistd.h>
#include <vector>

namespace images {

template <typename Pixel> struct Palette {
    std::vector<Pixel> pixels = std::vector<Pixel>(200000);

    __attribute__((noinline)) void quantize(bool sleeps) {
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(400);
        if (sleeps)
            usleep(400000); // <- sleeps
        for (std::minstd_rand random; std::chrono::steady_clock::now() < end;) {
            std::generate(pixels.begin(), pixels.end(), std::ref(random));
            std::sort(pixels.begin(), pixels.end()); // <- computes
        }
    }
};

napi_value convert(napi_env env, napi_callback_info info) {
    size_t count = 0;
    napi_get_cb_info(env, info, &count, nullptr, nullptr, nullptr);
    Palette<unsigned>().quantize(count > 0);
    return nullptr;
}

} // namespace images

NAPI_MODULE_INIT() {
    napi_value function;
    napi_create_function(env, "convert", NAPI_AUTO_LENGTH, images::convert, nullptr, &function);
    return function;
}
