"""SSIM and PSNR of images stored as bytes."""

import numpy as np
from scipy.ndimage import gaussian_filter

SIGMA, REACH = 1.5, 5  # of the window, which is 11 pixels wide
C1 = 0.01**2
C2 = 0.03**2
BEST_PSNR = 100.0  # equal images would score infinity, which JSON cannot hold


def ssim_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., H, W): the SSIM of Wang et al. (2004) around each pixel of (..., H, W, 3) bytes.

    The channels are averaged. Past its border an image is mirrored; the usual score is the mean of the
    pixels that are `inside`.
    """

    def mean(values: np.ndarray) -> np.ndarray:
        return gaussian_filter(values, SIGMA, mode="mirror", radius=REACH, axes=(-3, -2))

    x = first / 255
    y = second / 255
    mean_x, mean_y = mean(x), mean(y)
    product = mean_x * mean_y
    squares = mean_x**2 + mean_y**2
    covariance = mean(x * y) - product
    variances = mean(x * x + y * y) - squares
    return ((2 * product + C1) * (2 * covariance + C2) / ((squares + C1) * (variances + C2))).mean(axis=-1)


def inside(images: np.ndarray) -> np.ndarray:
    """The pixels of (..., H, W) whose whole window lies in the image."""
    return images[..., REACH:-REACH, REACH:-REACH]


def squared_error(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., H, W): the mean over the channels of (..., H, W, 3) bytes, taken as 0..1."""
    return np.square(first / 255 - second / 255).mean(axis=-1)


def psnr(mean_squared_error: np.ndarray) -> np.ndarray:
    """In dB, and at most 100."""
    return -10 * np.log10(np.maximum(mean_squared_error, 10 ** (-BEST_PSNR / 10)))
