"""Coverage-guided fuzzing of the sample readers with atheris (Linux; pip install atheris).

    python -m tests.fuzz_samples arrays|image|wav|csv CORPUS_FOLDER -max_total_time=600

Each file is read for several models, and arrays and tables as labels too.
Anything but a UsageError or finite samples is a finding.
"""

import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

from tests.builder import Builder

with atheris.instrument_imports(include=["tflite_types.runtime", "PIL", "soundfile", "zipfile"]):
    import soundfile
    from PIL import Image

    import tflite_types as tt
    from tflite_types.samples.labels import read_labelled
    from tflite_types.samples.reading import Audio, Images
    from tflite_types.samples.samples import SampleData

    Image.init()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def arrays():
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    forms = [x, x.astype(">i2"), np.asfortranarray(x), x.astype("S3"), x.view("f4,f4"), x > 1]
    return [
        *(written(lambda file, form=form: np.save(file, form)) for form in forms),
        written(lambda file: np.savez(file, x=x, y=[0, 1])),
        written(lambda file: np.savez_compressed(file, a=x[:, :1], b=x[:, 1:])),
    ]


def images():
    picture, exif = Image.linear_gradient("L").resize((9, 7)), Image.Exif()
    exif[0x0112] = 6
    forms = "JPEG:RGB JPEG:CMYK PNG:P PNG:RGBA PNG:I;16 TIFF:I;16 TIFF:F BMP:1 GIF:P WEBP:RGB PPM:L"
    return [
        written(
            lambda file, kind=kind, mode=mode: picture.convert(mode).save(file, kind, exif=exif)
        )
        for kind, mode in (form.split(":") for form in forms.split())
    ]


def waves():
    sound = np.sin(np.arange(80).reshape(40, 2))
    return [
        written(
            lambda file, kind=kind, c=c: soundfile.write(
                file, sound[:, :c], 8000, kind, None, "WAV"
            )
        )
        for kind in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW", "IMA_ADPCM")
        for c in (1, 2)
    ]


def tables():
    return [
        b"1,2,3,4\n5.5,6e3,-7,8\n",
        b'\xef\xbb\xbfTitle\r\n\r\na;b_0;b_1;b_2;label\r\n1,5;2;"3";4;cat\r\n;;;;\r\n',
        b",0,1,2,3\n0,1.0,2.0,3.0,4.0\n",
        b"# x y\n1 2\n3 4\n",
        b"1,234\t2\n3\tnan\n",
    ]


def model(*shapes, type_="float32", q=None):
    b = Builder()
    inputs = [b.input(shape, type_, q, name) for shape, name in zip(shapes, "ab", strict=False)]
    return tt.load(b.finish(*inputs))


ROWS = [model((1, 4)), model((2, 2, 2), type_="int8", q=(0.5, 0)), model((1, 1), (1, 3))]
TARGETS = {
    "arrays": (arrays, "npz", ROWS),
    "image": (images, "png", [model((1, 5, 6, 3)), model((2, 1, 5, 6), type_="uint8")]),
    "wav": (waves, "wav", [model((16,)), model((2, 2, 16), type_="int16")]),
    "csv": (tables, "csv", ROWS),
}


def main(name, folder, *flags):
    seeds, suffix, models = TARGETS[name]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        Path(folder, f"seed{number}").write_bytes(seed)
    warnings.simplefilter("error")
    Image.MAX_IMAGE_PIXELS = 1 << 20  # Larger pictures are only slow.
    scratch = tempfile.TemporaryDirectory()
    file = Path(scratch.name, f"samples.{suffix}")

    def read(content):
        file.write_bytes(content)
        if models is ROWS:
            for data, labels in ((file, True), (np.zeros((2, 4)), file)):
                with contextlib.suppress(tt.UsageError):
                    for spool in read_labelled(ROWS[0], data, labels):
                        spool.close()
        for each in models:
            with contextlib.suppress(tt.UsageError):
                wrapped = {"image": Images(file, (0, 255)), "wav": Audio(file, 16000)}
                data = SampleData(wrapped.get(name, file), resize=None)
                for taken, _ in zip(data.take(each), range(50), strict=False):
                    for tensor, value in zip(each.inputs, taken.sample.values, strict=True):
                        assert value.shape == tensor.shape and np.isfinite(value).all()

    limits = "-timeout=60", "-rss_limit_mb=4096", f"-artifact_prefix={folder}/../"
    atheris.Setup([sys.argv[0], folder, *limits, *flags], read)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
