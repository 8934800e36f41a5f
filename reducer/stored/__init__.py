"""The records that we keep on disk, and the migrations that read those of earlier releases."""
