from radar_sim_ros.ros.node.topic_names import abbreviate_topics, with_resolved_topics


def test_a_warning_names_topics_as_resolved_and_leaves_other_words_alone():
    names = {"/tf": "/r1/tf", "/radar/objects": "/r1/radar/objects", "odom": "/r1/odom"}
    text = "nothing has come on odom, /tf_static or /tf; 'odom' or odom is not on /radar/objects."
    assert with_resolved_topics(text, names) == (
        "nothing has come on /r1/odom, /tf_static or /r1/tf; 'odom' or odom is not on "
        "/r1/radar/objects."
    )
    assert (
        abbreviate_topics(["/r/a/adc", "/r/a/map/image", "/cloud"])
        == "/r/a/{adc,map/image}, /{cloud}"
    )
