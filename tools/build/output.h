/* Putting the header and the object in place: both or neither, and never over a user's own file. */
#pragma once

#include "build/options.h"
#include "common/files.h"
#include "common/list.h"

/* Stops the build if the output would replace anything but earlier output. */
void pc_check_output(const struct pc_build_options *options);

/* Call this first, so that a new object never has an old list of inputs. */
void pc_publish_depfile(const struct pc_build_options *options, const struct pc_list *inputs);

void pc_publish_output(const struct pc_build_options *options, struct pc_contents header,
                       struct pc_contents object);
