"""``python -m eyecatch``."""

from eyecatch.cli import main

if __name__ == "__main__":
    main()
