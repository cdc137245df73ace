"""Configure a Django site with Wagtail around the `photos` app, use it, and print the results.

It runs in its own process, as Django's settings and Wagtail's Pillow plugins are process-wide.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import django
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import RequestFactory

APPS = ["django.contrib.auth", "django.contrib.contenttypes", "taggit", "wagtail", "wagtail.images"]


class NoMigrations(defaultdict):
    def __contains__(self, app_label):
        return True


def upload_files(path):
    from photos.models import Photo
    from photos.views import upload_photo

    data, results = path.read_bytes(), {}
    for name, content in (("complete", data), ("truncated", data[: len(data) // 2])):
        file = SimpleUploadedFile(f"{name}.jpg", content)
        response = upload_photo(RequestFactory().post("/", {"original": file}))
        results[name] = {"status": response.status_code, **json.loads(response.content)}
    stored = [[photo.original.path, photo.thumbnail.path] for photo in Photo.objects.all()]
    return results | {"stored": stored}


def save_wagtail_image(path, **fields):
    from wagtail.images.models import Image

    file = SimpleUploadedFile(path.name, path.read_bytes())
    image = Image.objects.get(pk=Image.objects.create(title="", file=file, **fields).pk)
    rendition = image.get_rendition("fill-300x100")
    return {"area": list(image.get_focal_point()), "rendition": rendition.file.path}


def main(scene_path, portrait_path):
    sys.path.insert(0, "")
    settings.configure(
        INSTALLED_APPS=[*APPS, "wagtail.search", "photos"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        MIGRATION_MODULES=NoMigrations(lambda: None),
        MEDIA_ROOT=Path("media").absolute(),
        SECRET_KEY="test",
        STATIC_URL="static/",
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)
    import photos.signals  # noqa: F401
    from wagtail.models import Collection

    Collection.add_root(name="Root")
    choice = {f"focal_point_{name}": 20 for name in ("x", "y", "width", "height")}
    results = {
        "django": upload_files(scene_path),
        "scene": save_wagtail_image(scene_path),
        "portrait": save_wagtail_image(portrait_path),
        "edited": save_wagtail_image(scene_path, **choice),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
