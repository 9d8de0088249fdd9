#include "runtime/error.h"

int main(void)
{
    return 2;
}
