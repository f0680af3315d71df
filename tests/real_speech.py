"""The real speech that tests read from `../shared`."""

from fa_eg2.data.manifest import read_manifest

# Common Voice dev clips. Tests select speakers by index, so the order matters.
_CLIP_IDS = """
    37178283 37012877 37012879 36537903 36537905 36537907 36537917 36537921 36611334 36611335 36611336
    36611358 36611607 36611611 36611667 36611673 36653257 36653258 36653347 36653348 36653349 36653350
    36653351 36756254
""".split()


def read_dev_clips(shared_directory):
    clips = {clip.path.name: clip for clip in read_manifest(shared_directory / "speech/common-voice/dev.tsv")}
    return [clips[f"common_voice_fa_{clip_id}.mp3"] for clip_id in _CLIP_IDS]
