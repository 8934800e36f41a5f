"""What every verb needs: confirm a bug, reduce one, walk a model's bugs, locate, and find workarounds."""
