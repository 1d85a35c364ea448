"""Live contrast limits and a projection of a pygfx volume, drawn offscreen.

The voxels and their projection stay in pygfx's textures. Only the two limits reach the host.
Give a file name to save the last frame, which takes Pillow.
"""

import sys

import numpy as np
import pygfx as gfx
import wgpu
from rendercanvas.offscreen import RenderCanvas

import axisfold as af

DEPTH, HEIGHT, WIDTH = 32, 64, 64
SLAB = slice(8, 24)


def acquire(exposure):
    """A bright ball on a dim ground, as a 16-bit camera would see it."""
    z, y, x = np.ogrid[:DEPTH, :HEIGHT, :WIDTH]
    is_inside = (z - 16) ** 2 + (y - 32) ** 2 + (x - 32) ** 2 < 14**2
    return np.where(is_inside, 1000 * exposure, 100 * exposure).astype(np.uint16)


@af.fuse
def project(voxels, limits):
    """The brightest voxel of each column, from 0 at the lower limit to 1 at the upper."""
    return np.clip((voxels.max(axis=0) - limits[0]) / (limits[1] - limits[0]), 0, 1)


voxels = gfx.Texture(acquire(1), dim=3)
volume = gfx.Volume(gfx.Geometry(grid=voxels), gfx.VolumeMipMaterial())
pixels = gfx.Texture(
    size=(WIDTH, HEIGHT, 1), dim=2, format="r32float", usage=wgpu.TextureUsage.STORAGE_BINDING
)
image = gfx.Image(gfx.Geometry(grid=pixels), gfx.ImageBasicMaterial(clim=(0, 1)))
image.local.x = WIDTH

scene = gfx.Scene().add(volume, image)
camera = gfx.OrthographicCamera()
camera.show_rect(0, 2 * WIDTH, 0, HEIGHT, depth=4 * DEPTH)
canvas = RenderCanvas(size=(4 * WIDTH, 2 * HEIGHT))
renderer = gfx.WgpuRenderer(canvas, pixel_ratio=1)
canvas.request_draw(lambda: renderer.render(scene, camera))

# pygfx makes its wgpu textures in the first draw, and has no public name for them.
canvas.draw()
stack = af.wrap(voxels._wgpu_object)  # shape (32, 64, 64, 1), uint16
projection = af.wrap(pixels._wgpu_object)  # shape (64, 64, 1), float32

for exposure in (1, 2, 4):
    voxels.set_data(acquire(exposure))
    canvas.draw()  # which uploads the new voxels
    limits = af.quantile(stack, (0.01, 0.99))
    project(stack[SLAB], limits, out=projection)
    volume.material.clim = limits.numpy().tolist()
    frame = np.asarray(canvas.draw())
    print("contrast limits: {:.0f} {:.0f}".format(*volume.material.clim))

print("bytes that axisfold downloaded:", stack.device.counters.downloaded_bytes)
for name, middle in (("volume", WIDTH), ("projection", 3 * WIDTH)):
    print(f"{name}: ball {frame[HEIGHT, middle, 0]}, ground {frame[16, middle, 0]}")

if len(sys.argv) > 1:
    from PIL import Image

    Image.fromarray(frame).save(sys.argv[1])
