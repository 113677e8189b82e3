/* For the tests' unprotected controls, which put this folder first on the include path. */
#ifndef PRIVCALL_SEALED_H
#define PRIVCALL_SEALED_H

#define PRIVCALL_SEALED
#define PRIVCALL_SEALED_UNCHECKED

#endif
