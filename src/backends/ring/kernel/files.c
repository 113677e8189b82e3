// SPDX-License-Identifier: MIT OR GPL-2.0
/* Moves bytes between the program's files and a vault, so that the program never sees them. */
#include "compat.h"
#include "trap.h"

#include <linux/file.h>
#include <linux/major.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uio.h>

#define FILE_PIECE SZ_32K
#define PIPE_PIECE PAGE_SIZE /* what a pipe that polls as writable is sure to take */

void pc_files_drop(struct pc_vault_lane *lane)
{
    for (unsigned int i = 0; i < PC_RING_MAX_FILES; i++) {
        if (lane->files[i])
            fput(lane->files[i]);
        lane->files[i] = NULL;
    }
}

/* Some devices hold their user's address space, and so its vault. Neither would ever be freed. */
static bool is_refused_device(const struct file *file)
{
    const struct inode *inode = file_inode(file);
    unsigned int major = imajor(inode);

    return S_ISCHR(inode->i_mode) && major != MEM_MAJOR && major != TTY_MAJOR &&
           major != TTYAUX_MAJOR && major != UNIX98_PTY_SLAVE_MAJOR;
}

int pc_files_replace(struct pc_vault_lane *lane, const struct pc_ring_files *files)
{
    pc_files_drop(lane);
    if (files->count > PC_RING_MAX_FILES)
        return -EINVAL;
    for (unsigned int i = 0; i < files->count; i++) {
        lane->files[i] = fget(files->fds[i]);
        if (!lane->files[i] || is_refused_device(lane->files[i])) {
            int err = lane->files[i] ? -ENODEV : -EBADF;

            pc_files_drop(lane);
            return err;
        }
    }
    return 0;
}

static struct file **slot_of(struct pc_trap *trap)
{
    u32 index = trap->arguments[0];
    struct file **slot;

    if (index >= PC_RING_MAX_FILES)
        return NULL;
    slot = &trap->lane->files[array_index_nospec(index, PC_RING_MAX_FILES)];
    return *slot ? slot : NULL;
}

long pc_files_count(struct pc_trap *trap)
{
    long count = 0;

    while (count < PC_RING_MAX_FILES && trap->lane->files[count])
        count++;
    return count;
}

long pc_files_close(struct pc_trap *trap)
{
    struct file **slot = slot_of(trap);

    if (!slot)
        return -EBADF;
    fput(*slot);
    *slot = NULL;
    return 0;
}

/* Waiting here, and not in the read or write, lets a time-out or the vault's death end the wait. */
static bool await(struct pc_trap *trap, struct file *file, __poll_t event)
{
    struct poll_wqueues *waits = kmalloc(sizeof(*waits), PC_GFP_TRY);
    bool is_ready;

    if (!waits)
        return false;
    poll_initwait(waits);
    mutex_unlock(&trap->process->lock);
    is_ready = vfs_poll(file, &waits->pt) & (event | EPOLLERR | EPOLLHUP);
    mutex_lock(&trap->process->lock);
    if (!is_ready && !trap->vault->cause_of_death) {
        set_current_state(TASK_INTERRUPTIBLE);
        if (!READ_ONCE(waits->triggered))
            pc_trap_sleep(trap, U64_MAX);
        __set_current_state(TASK_RUNNING);
    }
    poll_freewait(waits);
    kfree(waits);
    return is_ready;
}

/* A file may block for ever, or wait for the mmap lock, so the process's lock is dropped. */
static long call_file(struct pc_trap *trap, struct file *file, void *bytes, u32 size, bool writing)
{
    bool is_stream = file->f_mode & FMODE_STREAM;
    bool has_lock = file->f_mode & FMODE_ATOMIC_POS;
    struct kvec piece = {bytes, size};
    struct iov_iter iterator;
    loff_t position;
    long result = -EINTR;

    mutex_unlock(&trap->process->lock);
    if (!has_lock || !mutex_lock_interruptible(&file->f_pos_lock)) {
        position = file->f_pos;
        iov_iter_kvec(&iterator, writing ? ITER_SOURCE : ITER_DEST, &piece, 1, size);
        result = writing ? pc_write_iter(file, &iterator, is_stream ? NULL : &position)
                         : vfs_iter_read(file, &iterator, is_stream ? NULL : &position, 0);
        if (result > 0 && !is_stream)
            file->f_pos = position;
        if (has_lock)
            mutex_unlock(&file->f_pos_lock);
    }
    mutex_lock(&trap->process->lock);
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK ? -EINTR : result;
}

static long move_piece(struct pc_trap *trap, struct file *file, bool writing)
{
    bool may_block = writing && !S_ISREG(file_inode(file)->i_mode);
    u32 size = min_t(u32, trap->arguments[2], may_block ? PIPE_PIECE : FILE_PIECE);
    u32 address = trap->arguments[1];
    void *bytes = kvzalloc(size, PC_GFP_TRY);
    long result = bytes ? 0 : -ENOMEM;

    if (writing && !result)
        result = pc_memory_read(trap->vault, address, bytes, size);
    if (!result)
        result = call_file(trap, file, bytes, size, writing);
    if (!writing && result > 0)
        result = pc_memory_write(trap->vault, address, bytes, min_t(long, result, size)) ?: result;
    kvfree_sensitive(bytes, size);
    return result;
}

/*
 * A file's read() and write() hooks take only user addresses. If it has those beside read_iter()
 * and write_iter(), it may need user addresses too, so the kernel's own rule is to refuse it. The
 * memory devices, such as /dev/null and /dev/zero, are known to be safe.
 */
static int check_file(const struct file *file, bool writing)
{
    const struct file_operations *hooks = file->f_op;
    const struct inode *inode = file_inode(file);
    bool is_plain = S_ISCHR(inode->i_mode) && imajor(inode) == MEM_MAJOR;

    if (!(file->f_mode & (writing ? FMODE_WRITE : FMODE_READ)))
        return -EBADF;
    if (S_ISDIR(inode->i_mode))
        return -EISDIR;
    if (file->f_flags & O_DIRECT && !S_ISFIFO(inode->i_mode))
        return -EINVAL;
    if (writing)
        return hooks->write_iter && (is_plain || !hooks->write) ? 0 : -EINVAL;
    return hooks->read_iter && (is_plain || !hooks->read) ? 0 : -EINVAL;
}

static long move(struct pc_trap *trap, bool writing)
{
    struct file **slot = slot_of(trap);
    struct file *file;
    long result = slot ? check_file(*slot, writing) : -EBADF;

    if (result || trap->arguments[2] == 0)
        return result;
    file = get_file(*slot);
    result = -EINTR;
    if (await(trap, file, writing ? EPOLLOUT : EPOLLIN))
        result = move_piece(trap, file, writing);
    fput(file);
    return result;
}

long pc_files_read(struct pc_trap *trap)
{
    return move(trap, false);
}

long pc_files_write(struct pc_trap *trap)
{
    return move(trap, true);
}
