"""The "django" stack's settings: two pools, and a new project's middleware except what needs tables."""

import os
import secrets


def _database(size: int, timeout: float) -> dict[str, object]:
    """libpq reads the other PG* variables."""
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": os.environ["PGDATABASE"],
        "OPTIONS": {"pool": {"min_size": size, "max_size": size, "timeout": timeout}},
    }


SECRET_KEY = secrets.token_hex()
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "django_shop"
DATABASES = {"default": _database(10, 30), "hasty": _database(4, 0.3)}
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
