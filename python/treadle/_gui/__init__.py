"""`ti.GUI` and `ti.tools`, and what `ti.ui` shares with them. Imported only on use."""
