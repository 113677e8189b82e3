#!/bin/sh
# In a folder with the tutorial's files: builds and calls its vault, then signs with a linked key.
set -eu

privcall build -o out/signer signer.c --pkg-config libcrypto
eval "cc -Iout -o app app.c out/signer.o $(pkg-config --cflags --libs privcall)"
./app key hello

openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out site.key
openssl pkey -in site.key -pubout -out site.pub
privcall key link site.key -o site.link >&2
if openssl dgst -sign site.link -out signature app.c 2>/dev/null; then
    echo "the link worked without the provider"
fi
privcall run -- openssl dgst -sign site.link -out signature app.c
openssl dgst -verify site.pub -signature signature app.c
