"""Lets the Chinese cues, which are in simplified characters, match traditional ones too."""

import re

_TRADITIONAL = (
    "並亂併來係倉個們傳傾儘優兒內別刪則剛創動務區厭問啟單嗎嚴囉圖團執報塊寫將專對層帶幫幾庫廢"
    "張強彈後從復態慣應戶換擊據擬擴敗數於時暫會條棄業構標樣檔檢歡決沒況測準溝滾潔為無煩狀現環"
    "產畫異當發盡確碼稱範簡約級終組結絕給統經線編縮總繫繼續習聯腦腳與舉萬蒐號補裝裡製複規訂討"
    "記訪許訴註証詢試話該誌認語說誰調請論講謹證識譯變讓負責賴較載輯輸轉迴這進運過遠適遷還邏釋"
    "鈕錄錯鑰長開間關隊隨隱雙電頁項順須頭額類顯風餘體麼點"
)
_SIMPLIFIED = (
    "并乱并来系仓个们传倾尽优儿内别删则刚创动务区厌问启单吗严啰图团执报块写将专对层带帮几库废"
    "张强弹后从复态惯应户换击据拟扩败数于时暂会条弃业构标样档检欢决没况测准沟滚洁为无烦状现环"
    "产画异当发尽确码称范简约级终组结绝给统经线编缩总系继续习联脑脚与举万搜号补装里制复规订讨"
    "记访许诉注证询试话该志认语说谁调请论讲谨证识译变让负责赖较载辑输转回这进运过远适迁还逻释"
    "钮录错钥长开间关队随隐双电页项顺须头额类显风余体么点"
)
_TABLE = str.maketrans(_TRADITIONAL, _SIMPLIFIED)
"""It covers the characters of the cues, and not the whole script."""
_QUOTATION, _HIRAGANA = re.compile("「[^「」]*」"), re.compile("[ぁ-ん]")


def simplified(text: str) -> str:
    """Convert traditional characters to simplified ones, one for one, so offsets stay valid."""
    # Japanese shares many of these characters, and has cues of its own.
    is_japanese = _HIRAGANA.search(_QUOTATION.sub("", text))
    return text if is_japanese else text.translate(_TABLE)
