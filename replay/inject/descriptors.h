// Opaque values among a kernel's arguments: TMA descriptors, and texture and surface objects.
#pragma once

#include "replay/bundle/bundle.h"

// Adds the launch's tensor maps, and a gap for a texture or a surface.
void descriptors_find(struct bundle *bundle, struct bundle_launch *launch);
