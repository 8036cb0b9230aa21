"""No mount point is made through a link that the work controls."""

import pytest

from borneout.sandbox.mounts import Bind, Blank, Mask, Overlay, planned
from tests.support.shop import write

WAYS = {
    "the mount point itself": "web/node_modules",
    "a folder above it": "web",
}


@pytest.mark.parametrize("link", WAYS.values(), ids=WAYS.keys())
@pytest.mark.parametrize("holder", ["folder", "layer", "kept"])
async def test_a_link_on_the_way_drops_the_mount(sandbox, tmp_path, link, holder):
    root, outside = sandbox.root, tmp_path / "outside"
    write(tmp_path, {"outside/own": "", "modules/a": "", "base/web/app.js": "", "layer/a": "", "kept/work/.a": ""})
    place = {"folder": root, "layer": tmp_path / "layer", "kept": tmp_path / "kept/upper"}[holder]
    (place / link).parent.mkdir(parents=True, exist_ok=True)
    (place / link).symlink_to(f"/oldroot{outside}/made" if link != "web" else f"/oldroot{outside}")
    if holder != "folder":
        kept = tmp_path / "kept" if holder == "kept" else None
        sandbox = sandbox.plus(Overlay((tmp_path / "base", tmp_path / "layer"), root, kept))
    sandbox = sandbox.plus(
        Overlay((tmp_path / "modules",), root / "web/node_modules"), Blank(root / "web/node_modules/x")
    )
    assert (await sandbox.run(["test", "-L", link], limit=60)).outcome.kind == "passed"
    assert [path.name for path in outside.iterdir()] == ["own"]


def test_a_folder_above_a_lower_layers_link_is_a_way(tmp_path):
    write(tmp_path, {"top/web/app.js": "", "bottom/other": "", "big": ""})
    (tmp_path / "bottom/web").symlink_to("elsewhere")
    root = tmp_path / "repo"
    wanted = [Overlay((tmp_path / "bottom", tmp_path / "top"), root), Blank(root / "web/build")]
    blocked = [Blank(root / "other/build"), Blank(root / "web/app.js"), Mask(root / "gone")]
    assert list(planned([*blocked, *wanted, Bind(tmp_path / "big", root / "web")]).values()) == wanted
