#!/bin/bash
# usage: dkms_session.sh KERNEL TOOLS BUILD [COMPILED]
# An operator's session, from install to removal. test_dkms.py runs it in the guest, and judges it.
# COMPILED is the installed kernel/ folder, in which Kbuild has already run outside the guest.
set -euo pipefail
[[ -f /run/guest/job ]] || { echo "this changes the system; run it in scripts/guest" >&2 && exit 1; }
kernel=$1 tools=$2 build=$3 compiled=${4-}
headers=$kernel/headers
release=$(uname -r)

step() {
    local status=0 start=$SECONDS
    echo "@@ $1"
    "${@:2}" 2>&1 || status=$?
    echo "@@ status $status after $((SECONDS - start)) s"
}

# Without the 4,000 stock modules, which depmod would take minutes to read here.
add_kernel() {
    mount -t tmpfs -o mode=755 tmpfs /lib/modules
    mkdir "/lib/modules/$release"
    cp "$kernel/root/lib/modules/$release"/modules.{builtin,builtin.modinfo,order} \
        "/lib/modules/$release"
}

add_tools() {
    local folder
    for folder in "$tools"/*; do
        cp -a "$folder/." "/${folder##*/}/"
    done
    /lib/systemd/systemd-udevd --daemon 2>/dev/null
}

# An emulated compiler takes half a minute over the kernel's headers, so it gets them just once.
join_sources() {
    local module=src/backends/ring/kernel
    (cd "$module" && printf '#include "%s"\n' ./*.c) >/run/joined.c
    mv /run/joined.c "$module"
    echo 'privcall-y := joined.o gates.o' >>"$module/Kbuild"
    export KCFLAGS=-g0
}

# Headers whose Kbuild hands over the finished module, if DKMS brings the very sources of it.
reuse_compiled() {
    headers=/run/headers
    mkdir "$headers"
    ln -s "$kernel"/headers/{.config,include,scripts} "$headers"
    cat >"$headers/Makefile" <<END
modules:
	diff -r -x '.*' -x '*.*o' -x '*.mod*' -x '[Mm]odule*.*' -x make.log \\
	    '$compiled/../../../..' '\$(M)/../../../..'
	cp '$compiled/privcall.ko' '\$(M)'
END
}

add_users() {
    mkdir /run/privcall
    cp -rL "$build"/{bin,include,lib} /run/privcall
    cp "$build/examples/passwords" /run/privcall/bin
    echo 'open sesame' >/run/privcall/password
    chmod -R a+rX /run/privcall
    useradd member
    useradd stranger
}

as_user() {
    setpriv --reuid "$1" --regid "$1" --init-groups env -C /run/privcall PRIVCALL_BACKEND=ring \
        PATH="/run/privcall/bin:$PATH" LD_LIBRARY_PATH=/run/privcall/lib "${@:2}"
}

try_passwords() {
    printf '%s\n' 'open barley' 'open sesame' | as_user "$1" passwords password
}

# As at boot, where the list names the modules.
load_again() {
    rmmod privcall && xargs modprobe </etc/modules-load.d/privcall.conf && udevadm settle &&
        stat -c '%a %U %G' /dev/privcall
}

uninstall_in_use() {
    make -s uninstall-module 3</dev/privcall
}

find_remains() {
    find /dev /sys/module /usr/src /var/lib/dkms /etc/{udev,modules-load.d} /lib/modules \
        -maxdepth 4 -name '*privcall*'
}

add_kernel
add_tools
add_users
if [[ $compiled ]]; then reuse_compiled; else join_sources; fi
step 'no headers' make -s install-module
ln -s "$headers" "/lib/modules/$release/build"
step install make -s install-module
step device stat -c '%a %U %G' /dev/privcall
step signer modinfo -F signer privcall
step 'install again' make -s install-module
sources=(/usr/src/privcall-*)
step 'newer kernel' dkms build "privcall/${sources[0]##*-}" -k 7.4.0-1-amd64 \
    --kernelsourcedir "$headers"
step 'uninstall in use' uninstall_in_use
step status dkms status
step boot load_again

usermod -aG privcall member
for user in member stranger; do
    step "$user" try_passwords "$user"
    # With a compiler, doctor would spend 20 s on building vaults.
    step "doctor of $user" as_user "$user" CC=false privcall doctor --json
done

rm /etc/udev/rules.d/70-privcall.rules
udevadm control --reload
step 'no rule' load_again
install -m644 packaging/module/70-privcall.rules /etc/udev/rules.d
step before find_remains
step uninstall make -s uninstall-module
step after find_remains
