// Every function of the driver that the mock does not define itself: they succeed and do nothing.
#include "common/toolchain/driver.h"

int mock_succeed(void) {
    return 0;
}

#define SUCCEED(name, suffix, parameters)                                                                    \
    int weak_##name(void) __asm__(#name suffix) __attribute__((weak, alias("mock_succeed")));
DRIVER_FUNCTIONS(SUCCEED)
DRIVER_REPLAY_FUNCTIONS(SUCCEED)
