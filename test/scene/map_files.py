"""Small OpenDRIVE maps for tests."""


def tag(tag_name, *children, **attributes):
    listed = "".join(f' {key.rstrip("_")}="{value}"' for key, value in attributes.items())
    return f"<{tag_name}{listed}>{''.join(children)}</{tag_name}>\n"


def cubic(name, a=0, b=0, c=0, d=0, **start):
    return tag(name, **(start or {"s": 0}), a=a, b=b, c=c, d=d)


def lane(lane_id, *children, width=3.5, kind="driving", to=None, **attributes):
    widths = [cubic("width", width, sOffset=0)] if width else []
    link = tag("link", tag("successor", id=to)) if to else ""
    return tag("lane", link, *widths, *children, id=lane_id, type=kind, **attributes)


def section(*lanes, s=0, **attributes):
    lanes = lanes or (lane(1), lane(-1))
    left, right = ([own for own in lanes if ('<lane id="-' in own) == side] for side in (0, 1))
    return tag("laneSection", tag("left", *left), tag("right", *right), s=s, **attributes)


def road(*children, shape="<line/>", length=100, start=(0, 0, 0), lanes=None, id=1, **attributes):
    x, y, hdg = start
    plan = tag("planView", tag("geometry", shape, s=0, x=x, y=y, hdg=hdg, length=length))
    lanes = tag("lanes", lanes or section())
    return tag("road", plan, lanes, *children, id=id, length=length, **attributes)


def elevation(*coefficients):
    return tag("elevationProfile", cubic("elevation", *coefficients))


def banked(*coefficients):
    return tag("lateralProfile", cubic("superelevation", *coefficients))


def text_of(*elements):
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tag("OpenDRIVE", *elements)


def save_map(folder, *elements):
    (path := folder / "map.xodr").write_text(text_of(*elements))
    return str(path)
